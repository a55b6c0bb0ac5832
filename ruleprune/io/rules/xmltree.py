"""XML as a tree that knows its lines, without entities and without deep nesting."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from xml.sax import ContentHandler, SAXParseException

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from ruleprune.errors import InputError

MAX_DEPTH = 150


@dataclass(slots=True)
class Element:
    """An element, under its local name."""

    tag: str
    line: int
    attributes: dict[str, str]
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The element's own text, stripped."""
        return "".join(self.pieces).strip()

    def every(self, *tags: str) -> list["Element"]:
        """Return the children with one of these names."""
        return [child for child in self.children if child.tag in tags]

    def child(self, *tags: str) -> "Element":
        """Return the first child with one of these names, which must be there."""
        if not (found := self.every(*tags)):
            raise self.fault(f"has no <{tags[0]}>. Export the rules again.")
        return found[0]

    def __getitem__(self, name: str) -> str:
        if name not in self.attributes:
            raise self.fault(f"has no {name}=. Export the rules again.")
        return self.attributes[name]

    def check(self, vocabulary: Mapping[str, tuple[str, str]]) -> None:
        """Refuse children and attributes that are not listed under their element or under ``*``.

        An element that has no entry is not looked into. An attribute with a prefix belongs to a
        tool, and engines ignore it.
        """
        known = {
            tag: [
                {*own.split(), *common.split()}
                for own, common in zip(lists, vocabulary["*"], strict=True)
            ]
            for tag, lists in vocabulary.items()
        }
        waiting = [self]
        while waiting:
            element = waiting.pop()
            if element.tag not in known:
                continue
            children, attributes = known[element.tag]
            for name in element.attributes:
                if name not in attributes and ":" not in name and name != "xmlns":
                    raise element.fault(f"has {name[:80]}=, which would not be read. Take it out.")
            for child in element.children:
                if child.tag not in children:
                    raise child.fault(f"cannot be read in a <{element.tag}>. Take it out.")
            waiting += element.children

    def checksum(self) -> int:
        """Return a number that changes with the element's content, and not with its layout."""
        parts = self.tag, sorted(self.attributes.items()), self.text
        return zlib.crc32(repr((parts, [child.checksum() for child in self.children])).encode())

    def fault(self, problem: str) -> InputError:
        """Return an error that points at the element."""
        return InputError(f"<{self.tag[:80]}> {problem}", line=self.line)


class _Builder(ContentHandler):
    def __init__(self, parser: Any, lines_before: int) -> None:
        super().__init__()
        self.open = [Element("", 1, {})]
        self.line = lambda: parser.getLineNumber() + lines_before

    def startElement(self, name: str, attrs: Any) -> None:
        element = Element(name.rpartition(":")[2], self.line(), dict(attrs.items()))
        if len(self.open) > MAX_DEPTH:
            raise element.fault(f"nests deeper than the limit of {MAX_DEPTH}. Flatten the rules.")
        self.open[-1].children.append(element)
        self.open.append(element)

    def endElement(self, name: str) -> None:
        self.open.pop()

    def characters(self, content: str) -> None:
        if not self.open[-1].children:
            self.open[-1].pieces.append(content)


def parse_xml(text: str) -> Element:
    """Return the root element."""
    parser, body = create_parser(), text.lstrip()
    builder = _Builder(parser, text.count("\n", 0, len(text) - len(body)))
    parser.setContentHandler(builder)
    try:
        parser.feed(body or " ")
        parser.close()
    except DefusedXmlException as error:
        raise InputError(
            "the XML declares or refers to entities, which are not read. Remove its DOCTYPE.",
            line=builder.line(),
        ) from error
    except SAXParseException as error:
        raise InputError(
            f"the XML is damaged or cut off ({error.getMessage()}). Export it again.",
            line=builder.line(),
        ) from error
    return builder.open[0].children[0]

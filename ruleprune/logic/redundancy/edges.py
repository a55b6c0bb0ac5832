"""A redundancy graph in arrays: its edges and clusters, and its form in networkx and in files."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from ruleprune.core.packed import UNKNOWN, PackedRules
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.engine.threads import inlined, kernel
from ruleprune.errors import InputError, RulePruneError
from ruleprune.files import replacing
from ruleprune.logic.redundancy.index import Pairs
from ruleprune.text.display import conclusion_texts, counted, rule_texts

KINDS = ("duplicate", "subsumes", "shadows", "dominates", "covers", "overlaps", "conflicts")


@dataclass(frozen=True, eq=False)
class Edges:
    """For each kind of edge, `pairs` of positions among the `nodes`, which have a `support`."""

    nodes: Sequence[Hashable]
    support: Floats
    pairs: dict[str, Pairs]

    def of_kind(self, kind: str) -> Pairs:
        """Return the edges of one kind."""
        return self.pairs.get(kind, Pairs.joined([]))


class LazyGraph(nx.MultiDiGraph):
    """A graph that knows its size and settings, and becomes a plain one if it is asked for more."""

    held: tuple[PackedRules, dict[str, Pairs], dict[str, Floats]]

    def __new__(cls, *data: Any, **settings: Any) -> Any:
        """Make a plain graph, since networkx calls a graph's class for a new one to fill."""
        return nx.MultiDiGraph(*data, **settings)

    def __getattribute__(self, name: str) -> Any:
        if name not in _WITHOUT_FILLING:
            plain = nx.MultiDiGraph()
            _fill(plain, *self.held)
            self.__dict__.update(vars(plain), graph=self.graph)
            del self.held
            self.__class__ = nx.MultiDiGraph
        return object.__getattribute__(self, name)

    def __len__(self) -> int:
        return len(self.held[0])

    def number_of_nodes(self) -> int:
        """Return the number of rules."""
        return len(self)

    def number_of_edges(self, u: Hashable = None, v: Hashable = None) -> int:
        """Return the number of all edges, or of those from one rule to another."""
        if u is None and isinstance(self, LazyGraph):
            return sum(len(pairs.witness) for pairs in self.held[1].values())
        return int(nx.MultiDiGraph.number_of_edges(self, u, v))


_WITHOUT_FILLING = {"graph", "held", "number_of_nodes", "number_of_edges", "__class__", "__dict__"}


def lazy_graph(
    rules: PackedRules, pairs: dict[str, Pairs], jaccard: dict[str, Floats], **settings: Any
) -> nx.MultiDiGraph:
    """Return the graph with these edges, some kinds of which have a Jaccard similarity."""
    graph = object.__new__(LazyGraph)
    graph.graph, graph.held = settings, (rules, pairs, jaccard)
    return graph


def edges_of(graph: nx.MultiDiGraph) -> Edges:
    """Return a graph's edges, without filling a graph that is not yet."""
    if isinstance(graph, LazyGraph):
        rules, pairs, _ = graph.held
        return Edges(rules.ids.tolist(), rules.counts.support.clip(0).astype(float), pairs)
    if not isinstance(graph, nx.DiGraph):
        raise RulePruneError("this needs the graph that redundancy_graph(rules) returns.")
    position, listed = {node: at for at, node in enumerate(graph)}, defaultdict(list)
    for witness, rule, kind in graph.edges(data="kind"):
        listed[kind].append((position[witness], position[rule]))
    support = np.array([each for _, each in graph.nodes(data="support", default=0)], float)
    return Edges(list(graph), support, {k: Pairs(*np.array(v).T) for k, v in listed.items()})


def node_data(graph: nx.MultiDiGraph, node: Hashable) -> dict[str, Any]:
    """Return what a graph holds of one rule, likewise."""
    if not isinstance(graph, LazyGraph):
        return dict(graph.nodes[node])
    rules = graph.held[0]
    return next(_described(rules, np.flatnonzero(rules.ids == node)))


def _fill(
    graph: nx.MultiDiGraph, rules: PackedRules, edges: dict[str, Pairs], jaccard: dict[str, Floats]
) -> None:
    ids = rules.ids.astype(object)  # One Python number a rule, which all its edges share.
    graph.add_nodes_from(zip(ids, _described(rules, np.arange(len(rules))), strict=True))
    key = 0  # GraphML takes an edge's key for its id, which must be unique.
    for kind, pairs in edges.items():
        extras = ({"similarity": each} for each in jaccard.get(kind, np.zeros(0)).tolist())
        for witness, redundant in zip(ids[pairs.witness], ids[pairs.redundant], strict=True):
            graph.add_edge(witness, redundant, key, kind=kind, **next(extras, {}))
            key += 1


def _described(whole: PackedRules, chosen: Ints) -> Iterator[dict[str, Any]]:
    rules = whole.take(chosen)
    endings, index, names = conclusion_texts(rules), rules.conclusions.index, rules.names
    columns = index, rules.lengths, rules.counts.covered, rules.counts.support
    for text, name, conclusion, length, covered, support in zip(
        rule_texts(rules),
        [None] * len(rules) if names is None else names,
        *(column.tolist() for column in columns),
        strict=True,
    ):
        node = {"rule": text, "conclusion": endings[conclusion], "length": length}
        known = {"name": name or UNKNOWN, "covered": covered, "support": support}
        yield node | {key: value for key, value in known.items() if value != UNKNOWN}


TIES = tuple(kind for kind in KINDS if kind != "conflicts")


@dataclass
class Cluster:
    """A rule, the others counted by the kind of edge that ties them in, and clusters at odds."""

    representative: Hashable
    ties: Counter[str]
    conflicting: set[Hashable]

    @property
    def size(self) -> int:
        """The number of rules."""
        return 1 + self.ties.total()


def largest_clusters(graph: nx.MultiDiGraph, most: int) -> tuple[list[Cluster], int]:
    """Tie each rule to its strongest witness; return the largest clusters, and count them all."""
    edges = edges_of(graph)
    leader, tie = np.arange(len(edges.nodes)), np.full(len(edges.nodes), -1)
    for number, kind in enumerate(TIES):
        witness, rule = edges.of_kind(kind)
        order = np.lexsort([rule, witness])
        _tie(witness[order], rule[order], number, leader, tie)
    heads, sizes = np.unique(leader, return_counts=True)
    one, other = leader[np.array(edges.of_kind("conflicts"))]
    clusters = [
        Cluster(
            edges.nodes[head],
            Counter(TIES[number] for number in tie[(leader == head) & (tie >= 0)].tolist()),
            {edges.nodes[at] for at in np.unique(other[(one == head) & (other != head)])},
        )
        for head in heads[np.lexsort([-edges.support[heads], -sizes])[:most]]
    ]
    return clusters, len(heads)


@kernel
def _tie(witnesses: Ints, rules: Ints, kind: int, leader: Ints, tie: Ints) -> None:
    """Tie each free rule to its first witness that does not lead back to it; update the leaders."""
    for at, rule in enumerate(rules):
        if tie[rule] < 0 and _head(leader, witnesses[at]) != rule:
            leader[rule], tie[rule] = witnesses[at], kind
    for rule in range(len(leader)):
        leader[rule] = _head(leader, rule)


@inlined
def _head(leader: Ints, rule: int) -> int:
    while leader[rule] != rule:
        leader[rule] = leader[leader[rule]]
        rule = leader[rule]
    return rule


def check_graph_output(path: Path | None) -> None:
    """Refuse a name that promises another format."""
    if path and not path.name.lower().removesuffix(".gz").endswith((".graphml", ".xml")):
        raise InputError("the graph is written as GraphML. End the name in .graphml.", path)


def write_graph(graph: nx.MultiDiGraph, path: Path) -> None:
    """Write GraphML atomically, packed if the name ends in ``.gz``."""
    with replacing(path) as scratch:
        nx.write_graphml(graph, scratch, named_key_ids=True)


def summary(graph: nx.MultiDiGraph) -> dict[str, Any]:
    """Return the graph's settings, and for each kind its edges and the rules that they lead to."""
    edges = edges_of(graph)
    targets = {kind: edges.of_kind(kind).redundant for kind in KINDS}
    kinds = {
        k: {"rules": len(np.unique(rules)), "edges": len(rules)} for k, rules in targets.items()
    }
    return {"n_rules": len(graph), **graph.graph, "kinds": kinds}


def summary_text(graph: nx.MultiDiGraph) -> str:
    """Spell the `summary`."""
    kinds = {kind: counts for kind, counts in summary(graph)["kinds"].items() if counts["edges"]}
    n_edges = sum(counts["edges"] for counts in kinds.values())
    lines = [f"{counted(len(graph), 'rule')}, {counted(n_edges, 'edge')}"]
    lines += [
        f"{kind:<10} {counted(counts['edges'], 'edge')} into {counted(counts['rules'], 'rule')}"
        for kind, counts in kinds.items()
    ]
    if "similarity" not in graph.graph:
        lines.append("Give a table to find covers, overlaps and conflicts too.")
    if graph.graph["approximate"]:
        lines.append("Among so many rules, some overlaps and conflicts may have been missed.")
    return "\n".join(lines)

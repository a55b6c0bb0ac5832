"""Bitsets of 64 rows a word: row r is bit ``r % 64`` of word ``r // 64``."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ruleprune.engine.arrays import Bools, Ints, Words
from ruleprune.engine.threads import inlined, kernel

ZERO = np.uint64(0)
ONE = np.uint64(1)


def n_words(n_bits: int) -> int:
    """Return the number of words that hold so many bits."""
    return -(-n_bits // 64)


def pack(mask: Bools) -> Words:
    """Pack the last axis of a mask into words."""
    packed = np.zeros((*mask.shape[:-1], 8 * n_words(mask.shape[-1])), np.uint8)
    packed[..., : -(-mask.shape[-1] // 8)] = np.packbits(mask, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(words: Words, n_bits: int) -> Bools:
    """Undo `pack`."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=n_bits, bitorder="little").view(np.bool_)


def count_bits(words: Words) -> Any:
    """Count the set bits along the last axis."""
    return np.bitwise_count(words).sum(axis=-1, dtype=np.int64)


def _intrinsic_of_word(emit: Any) -> Any:
    def typed(context: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, arguments[0], context.get_constant(types.boolean, True))

        return types.int64(types.uint64), generate

    return intrinsic(typed)


# For kernels only. The lowest bit of an empty word is undefined.
popcount = _intrinsic_of_word(lambda builder, word, _: builder.ctpop(word))
lowest_bit = _intrinsic_of_word(lambda builder, word, nonzero: builder.cttz(word, nonzero))


def comparison(operator: str, n_values: int) -> Any:
    """Make, for kernels, ``compare(values, begin, limit)``: a bit for each of so many values.

    It takes a few vector instructions, which the compiler does not find in a loop. `values` must
    be contiguous and long enough. NaN gives 0.
    """
    vector = ir.VectorType(ir.DoubleType(), n_values)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, begin, limit = arguments
        data = context.make_array(signature.args[0])(context, builder, array).data
        address = builder.bitcast(builder.gep(data, [begin]), vector.as_pointer())
        first = builder.insert_element(vector(None), limit, ir.IntType(32)(0))
        limits = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), n_values)(None))
        holds = builder.fcmp_ordered(operator, builder.load(address, align=8), limits)
        return builder.zext(builder.bitcast(holds, ir.IntType(n_values)), ir.IntType(64))

    def typed(context: Any, values: Any, begin: Any, limit: Any) -> Any:
        return types.uint64(types.float64[::1], types.int64, types.float64), generate

    return intrinsic(typed)


@inlined
def bit(position: int) -> np.uint64:
    """Return the word that holds only this position's bit."""
    return ONE << np.uint64(position & 63)


@inlined
def list_bits(words: Words, positions: Ints) -> int:
    """Write the positions of the set bits, and return how many there are."""
    found = 0
    for index in range(len(words)):
        word = words[index]
        while word:
            positions[np.uint64(found)] = 64 * index + lowest_bit(word)
            found += 1
            word &= word - ONE
    return found


@kernel
def first_set_bits(bitsets: Words, firsts: Ints) -> None:
    """Fill each row of `firsts` with the numbers of the first bitsets that hold that row."""
    n_rows, most = firsts.shape
    for index in range(bitsets.shape[1]):
        n_found = np.zeros(64, np.int64)
        wanting = ~ZERO if 64 * index + 64 <= n_rows else bit(n_rows) - ONE
        for number in range(len(bitsets)):
            word = bitsets[number, index] & wanting
            while word:
                place = lowest_bit(word)
                firsts[64 * index + place, n_found[place]] = number
                n_found[place] += 1
                if n_found[place] == most:
                    wanting ^= bit(place)
                word &= word - ONE

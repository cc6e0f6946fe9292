"""Small files for the fuzzer, of what needs subgraphs, state or strings and so has no family."""

import numpy as np

from tests.support.calls import branch, case, composite, loop
from tests.support.text import skip_gram, strings, text, vocabulary
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

_X = np.float32([1, -2])


def _composites():
    x, y, z = (Tensor((2,)) for _ in range(3))
    main = Graph(composite([x, constant(_X)], [y, z], 1, attributes={"epsilon": 0.5}, version=1))
    outer = Graph(composite([x, y], [z], 2), inputs=[x, y], outputs=[z, x])
    inner = Graph(Operator("MUL", [x, y], [z]))
    yield "composites", write_graphs(main, outer, inner, Graph(Operator("Unknown", [x], [y]))), [_X]
    a, b, c, d = (Tensor((2,), np.int8, scale, 1) for scale in (0.1, 0.2, 0.3, 0.4))
    main = Graph(composite([a, constant([1, 2], np.int8, 0.5)], [b], 1))
    content = write_graphs(main, Graph(Operator("ADD", [c, b], [d])))
    yield "quantized composite", content, [np.int8([5, -7])]


def _cases():
    x, y = Tensor((2,)), Tensor((2,))
    arms = (Graph(Operator(name, [x], [y])) for name in ("NEG", "ABS"))
    main = Graph(case([Tensor((), np.int32), x], [y], 1, 2, 1))
    yield "case", write_graphs(main, *arms), [np.array(1, np.int32), _X]


def _randomness():
    seeds, shape, noise = {"seed": 3, "seed2": 4}, constant([2, 3], np.int32), Tensor((2, 3))
    normal = Operator("RANDOM_STANDARD_NORMAL", [shape], [noise], **seeds)
    samples, classes = Tensor((), np.int32), Tensor((2, 2), np.int64)
    drawing = Operator("MULTINOMIAL", [noise, samples], [classes], **seeds)
    yield "multinomial", write(normal, drawing), [np.array(2, np.int32)]
    total, more = Tensor((1,)), Tensor((1,))
    test = Graph(Operator("LESS", [total, constant([2], np.float32)], [Tensor((1,), bool)]))
    uniform = Operator("RANDOM_UNIFORM", [constant([1], np.int32)], [step := Tensor((1,))], **seeds)
    body = Graph(uniform, Operator("ADD", [total, step], [more]))
    yield "random walk", write_graphs(Graph(loop([total], [more], 1, 2)), test, body), [_X[:1]]


def _strings():
    words, numbers = text(b"fir", b"oak"), np.int64([4, 9])
    yield "words to numbers", vocabulary(words, numbers, -1, (2,)), [text(b"oak", b"elm")]
    yield "numbers to words", vocabulary(numbers, words, b"?", (2,)), [np.int64([9, 1])]
    main = Graph(branch([Tensor((1,), bool), strings(1)], [strings(1)], 1, 2))
    arms = Graph(skip_gram(2, 1, has_shorter=True)), Graph(skip_gram(1))
    yield "skip grams", write_graphs(main, *arms), [np.array([True]), text(b"a b c d")]
    yield "constant text", write(skip_gram(2, 1, sentence=constant(text(b"a b c")))), []


def files():
    """Each with its name and its inputs."""
    return [*_composites(), *_cases(), *_randomness(), *_strings()]

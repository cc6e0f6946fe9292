"""Slices that follow a loop's counter. They must give what they give when taken as they stand."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnexec
from nnexec.runtime.entry_point import EntryPoint
from nnexec.runtime.planning import planner
from tests.runtime.graphs import F32, counted_loop
from tests.runtime.test_loops import bytes_copied_in_loops, i32
from tests.runtime.test_state import ints
from tests.support.checks import assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, constant, write_graphs

SHAPE = (5, 4, 3)
X = np.arange(60, dtype=np.float32).reshape(SHAPE)


class Body:
    """Of a loop over (i, stop, x). A parameter's element is a number, or ("i", offset)."""

    def __init__(self, shape=SHAPE):
        self.i, self.stop, self.x, self.operators = ints(), ints(), Tensor(shape), []

    def add(self, name, inputs, result=None, **options):
        self.operators.append(Operator(name, inputs, [result or Tensor((1,))], **options))
        return self.operators[-1].outputs[0]

    def vector(self, elements):
        parts = [
            self.add("ADD", [self.i, i32(each[1])], ints())
            if isinstance(each, tuple)
            else i32(each)
            for each in elements
        ]
        return self.add("PACK", parts, ints(len(parts)), values_count=len(parts), axis=0)

    def slice(self, begin, size):
        sizes = zip(size, self.x.shape, strict=True)
        shape = [1 if isinstance(n, tuple) else whole if n < 0 else n for n, whole in sizes]
        result = Tensor(shape, shape_signature=(-1, -1, -1))  # or LiteRT would hold it to `shape`
        return self.add("SLICE", [self.x, self.vector(begin), self.vector(size)], result)

    def finish(self, result):
        """Takes the first i, the stop and x. Each iteration makes `result` the new x."""
        following = self.add("ADD", [self.i, i32(1)], ints())
        given, tested, ends = ([ints(), ints(), Tensor(self.x.shape)] for _ in range(3))
        loop = Operator("WHILE", given, ends, cond_subgraph_index=1, body_subgraph_index=2)
        return write_graphs(
            Graph(loop, outputs=ends[2:]),
            Graph(Operator("LESS", tested[:2], [Tensor((), bool)]), inputs=tested),
            Graph(
                *self.operators,
                inputs=[self.i, self.stop, self.x],
                outputs=[following, self.stop, result],
            ),
        )

    def finish_reading(self, window):
        """Adds a number to x that depends on each element of the window, and on their order."""
        flat = self.add("RESHAPE", [window, i32([-1])])
        running = self.add("CUMSUM", [flat, i32(0)])
        total = self.add("SUM", [running, i32([0])])
        summary = self.add("FLOOR_MOD", [total, constant(97, np.float32)])
        return self.finish(self.add("ADD", [self.x, summary]))


def outcome(content, first, stop, **options):
    try:
        (result,) = compiled(content, **options).run(np.int32(first), np.int32(stop), X)
    except nnexec.ExecutionError as error:
        return str(error)
    return result.tolist()


def assert_as_they_stand(content, first, stop):
    with mock.patch.object(planner, "_can_inline", return_value=False):
        expected = outcome(content, first, stop)
    assert outcome(content, first, stop) == expected
    assert outcome(content, first, stop, drivers=["reference"]) == expected


def keras_update(axis, rows, offset=0, shape=SHAPE, gap=None):
    body = Body(shape)

    def along(element, others):
        return [element if k == axis else others for k in range(3)]

    before = body.slice([0, 0, 0], along(("i", offset), -1))
    after = body.slice(along(("i", offset + (gap or rows)), 0), [-1, -1, -1])
    fresh = constant(np.ones([rows if k == axis else n for k, n in enumerate(shape)], np.float32))
    row = body.add("MUL", [fresh, body.add("CAST", [body.i], Tensor(()))], Tensor(fresh.shape))
    return body.finish(body.add("CONCATENATION", [before, row, after], Tensor(shape), axis=axis))


ELEMENTS = st.one_of(st.integers(-1, 3), st.tuples(st.just("i"), st.integers(-1, 2)))
VECTORS = st.lists(ELEMENTS, min_size=3, max_size=3)
RANGES = st.tuples(st.integers(-2, 3), st.integers(0, 3)).map(lambda each: (each[0], sum(each)))
many = settings(max_examples=settings().max_examples * 2)


@many
@given(VECTORS, st.lists(st.one_of(st.integers(-1, 2), ELEMENTS), min_size=3, max_size=3), RANGES)
def test_any_slice(begin, size, counts):
    body = Body()
    assert_as_they_stand(body.finish_reading(body.slice(begin, size)), *counts)


@many
@given(VECTORS, st.data(), RANGES)
def test_any_strided_slice(begin, data, counts):
    def after(start):
        if isinstance(start, tuple) and data.draw(st.integers(0, 5)):
            return "i", start[1] + data.draw(st.sampled_from([1, 1, 2, 0, 9]))
        return data.draw(st.one_of(st.integers(-1, 4), ELEMENTS))

    body, rarely = Body(), st.sampled_from([0] * 6 + [1, 2, 4])
    strides = [data.draw(st.sampled_from([1] * 5 + [2, -1])) for _ in begin]
    options = {
        f"{name}_mask": data.draw(rarely) for name in ("begin", "end", "ellipsis", "new_axis")
    }
    options |= {"shrink_axis_mask": data.draw(st.integers(0, 7)), "offset": data.draw(rarely) == 1}
    inputs = [body.x, body.vector(begin), body.vector(list(map(after, begin))), i32(strides)]
    window = body.add("STRIDED_SLICE", inputs, **options)
    assert_as_they_stand(body.finish_reading(window), *counts)


@given(st.integers(0, 2), st.integers(1, 2), st.integers(-1, 1), st.integers(0, 2), RANGES)
def test_any_update(axis, rows, offset, gap, counts):
    assert_as_they_stand(keras_update(axis, rows, offset, gap=gap), *counts)


def indexing(name):
    """x[:, i] as TensorFlow writes it, x[i : i + 2, 1], and a SLICE that moves on two axes."""
    body, i, j, k = Body(), ("i", 0), ("i", 1), ("i", 2)
    if name == "slice":
        return body.finish_reading(body.slice([i, j, 1], [2, 1, -1]))
    if name == "update":
        return keras_update(1, 1)
    begin, end, free = ([0, i], [0, j], 1) if name == "index" else ([i, 1], [k, 2], 0)
    masks = {"begin_mask": free, "end_mask": free, "shrink_axis_mask": 2}
    inputs = [body.x, body.vector(begin), body.vector(end), i32([1, 1])]
    return body.finish_reading(body.add("STRIDED_SLICE", inputs, **masks))


@pytest.mark.parametrize("name", ["index", "range", "slice", "update"])
def test_the_usual_forms_stay_in_the_program(oracle, monkeypatch, name):
    content, inputs = indexing(name), [np.array(0, np.int32), np.array(3, np.int32), X]
    compilation = compiled(content)
    monkeypatch.setattr(EntryPoint, "evaluate", None)
    assert_same(compilation.run(*inputs), oracle.run(content, inputs))


@pytest.mark.parametrize("steps", [10, 1000])
def test_a_sequence_is_written_in_place(steps):
    shape = steps, 2, 8
    compilation = compiled(keras_update(0, 1, shape=shape))
    (result,) = compilation.run(np.int32(0), np.int32(steps), np.zeros(shape, np.float32))
    assert result[:, 1, 7].tolist() == list(range(steps))
    assert bytes_copied_in_loops(compilation) <= 4
    assert compilation.arena_bytes < result.nbytes + 1024
    (update,) = (step for step in compilation.steps if "update_slice" in step.name)
    layout = compilation._entry_points.executables[-1].layout
    assert layout.block(update.reads[0]) == layout.block(update.writes[0])


def test_a_negative_index_counts_from_the_end(oracle):
    content, inputs = indexing("index"), [np.array(-3, np.int32), np.array(2, np.int32), X]
    compilation, result = compiled(content), np.empty_like(X)
    nnexec.Execution(compilation, inputs, [result]).compute()
    for outputs in compilation.run(*inputs), [result]:
        assert_same(outputs, oracle.run(content, inputs))


def test_an_nnapi_loop_slices_by_its_counter(monkeypatch):
    def add_next(graph, x, counter):
        item = graph.add("SLICE", [np.float32([1, 10, 100]), counter, np.int32([1])], (F32, ()))
        return graph.add("ADD", [x, item, 0], (F32, ()))

    run, x = nnexec.compile(counted_loop(add_next, (F32, (2,)))).run, np.float32([0, 1])
    with pytest.raises(nnexec.ExecutionError, match=r"\(SLICE\): a slice of size \[1\] from \[3\]"):
        run(x, np.int32([4]))
    monkeypatch.setattr(EntryPoint, "evaluate", None)
    assert_same(run(x, np.int32([3])), [x + 111])

"""`compile(carry=...)`: tensors that a file passes in and out, and a context keeps."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import nnexec
from nnexec._kernels.call import Opcode
from nnexec.program.assembly import Assembler
from nnexec.program.constants import Constants
from tests.runtime.graphs import unary
from tests.support.checks import assert_same, compiled
from tests.support.samples import signature_inputs
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs


def ints(*shape, **named):
    return Tensor(shape, np.int32, **named)


def writer(signature="write", rows=1, cache=None, result=None):
    """Writes `row` to the cache at `at`, and also returns the cache's element `pick`."""
    cache = cache or ints(6, name="cache")
    result, row = result or replace(cache), replace(cache, shape=(rows,), name="row")
    return Graph(
        Operator("DYNAMIC_UPDATE_SLICE", [cache, row, ints(1, name="at")], [result]),
        Operator("GATHER", [result, ints(1, name="pick")], [got := replace(result, name="got")]),
        outputs=[result, got],
        signature=signature,
    )


def arguments(row, at, pick=0):
    return {"row": np.int32(row).reshape(-1), "at": np.int32([at]), "pick": np.int32([pick])}


def summing(**options):
    """No signature, and another name for the output."""
    total, after = ints(2, name="total", **options), ints(2, name="after", **options)
    adding = Operator("ADD", [total, ints(2, name="x", **options)], [after])
    negating = Operator("NEG", [total], [negated := ints(2, name="negated")])
    return write(adding, negating, outputs=[after, negated])


@pytest.mark.parametrize("drivers", [None, ["reference"]])
def test_signatures_share_what_is_carried(drivers):
    content = write_graphs(writer("two", rows=2), writer("one"))
    model = compiled(content, carry=["cache"], drivers=drivers)
    assert model.carried == ("cache",)
    assert model.run(signature="two", **arguments([4, 5], 1, pick=2)) == [5]
    assert model.run(signature="one", **arguments(6, 3, pick=1)) == [4]
    assert model.run(*arguments([7, 8], 4, pick=3).values()) == [6]
    assert model.get_carried("cache").tolist() == [0, 4, 5, 6, 7, 8]
    model.reset()
    assert not model.get_carried("cache").any()


def test_an_update_is_made_in_place():
    model = compiled(write_graphs(writer()), carry="cache")
    (buffer,) = model._state.values.values()
    for k in range(3):
        model.run(**arguments(k + 1, k))
    assert buffer.array.tolist() == [1, 2, 3, 0, 0, 0]


def test_without_carry_a_cache_is_only_copied_in_and_out():
    (executable,) = compiled(write_graphs(writer()))._entry_points.executables
    assert executable.inputs[0].space == executable.outputs[0].space
    instructions = Assembler(executable.layout, Constants().buffer).instructions
    assert Opcode.COPY not in [each.opcode for each in instructions]


def test_a_mapping_joins_other_names_and_the_old_value_lasts_the_run():
    model, x = compiled(summing(), carry={"total": "after"}), np.int32([1, 10])
    assert [model.run(x)[0].tolist() for _ in range(3)] == [[0, 0], [-1, -10], [-2, -20]]
    model.run(x=x, out=[negated := np.empty(2, np.int32)])
    assert negated.tolist() == [-3, -30]
    nnexec.Execution(model, [x], [negated]).compute()
    assert model.get_carried("total").tolist() == [5, 50]


def test_a_state_that_is_also_a_result_is_still_returned():
    adding = Operator(
        "ADD", [ints(2, name="h"), ints(2, name="x")], [after := ints(2, name="next")]
    )
    negating = Operator("NEG", [after], [negated := ints(2, name="y")])
    model = compiled(write(adding, negating, outputs=[after, negated, after]), carry={"h": "next"})
    model.run(np.int32([1, 2]))
    assert_same(model.run(np.int32([1, 2])), [np.int32([2, 4]), np.int32([-2, -4])])


def test_a_tensors_own_name_serves_for_its_signature_too(shared):
    model = nnexec.load(shared / "models/modern/llama.f32.tflite")
    signature = model.signatures["prefill_8"]
    ends = signature.inputs["kv_cache_k_0"], signature.outputs["kv_cache_k_0"]
    carrying = nnexec.compile(model, carry=dict([[model.main.operands[k].name for k in ends]]))
    feed = signature_inputs(shared / "models/modern/llama.f32.tflite", model, "prefill_8")
    del feed["kv_cache_k_0"]
    assert len(carrying.run(signature="prefill_8", **feed)) == len(signature.outputs) - 1


def test_a_files_own_handles_never_reach_it():
    handle = Tensor((), "RESOURCE", name="handle")
    content = write(
        Operator("NEG", [ints(2, name="total")], [ints(2, name="total")]),
        Operator("ASSIGN_VARIABLE", [handle, constant([7, 7], np.int32)], []),
    )
    model = compiled(content, carry=["total"])
    for key in -(2**31), -2, -1, 0:
        model.run(np.int32(key))
    assert not model.get_carried("total").any()


def test_tensors_may_swap_or_pass_through():
    a, b, c = (ints(2, name=name) for name in "abc")
    content = write(
        Operator("NEG", [a], [d := ints(2, name="d")]), inputs=[a, b, c], outputs=[d, a, c]
    )
    model = compiled(content, carry={"a": "c", "b": "a", "c": "d"})
    for name, value in zip("abc", (1, 2, 3), strict=True):
        model.set_carried(name, np.int32([value, value]))
    for expected in [3, 1, -1], [-1, 3, -3]:
        assert model.run() == []
        assert [model.get_carried(name)[0] for name in "abc"] == expected
    model = compiled(content, carry=["c"])
    model.set_carried("c", np.int32([5, 6]))
    model.run(a=np.int32([1, 2]), b=np.int32([3, 4]))
    assert model.get_carried("c").tolist() == [5, 6]


def test_a_signature_may_only_set_it_or_only_read_it():
    setting = Operator("NEG", [ints(6, name="x")], [ints(6, name="cache")])
    reading = Operator("ABS", [ints(6, name="cache")], [ints(6, name="y")])
    graphs = writer(), Graph(setting, signature="set"), Graph(reading, signature="read")
    model = compiled(write_graphs(*graphs), carry=["cache"])
    assert model.run(np.arange(6, dtype=np.int32), signature="set") == []
    model.run(**arguments(-9, 0))
    assert model.run(signature="read")[0].tolist() == [9, 1, 2, 3, 4, 5]


def test_across_an_operation_whose_shape_depends_on_data():
    total, after, distinct = ints(3, name="total"), ints(3, name="after"), ints(0)
    content = write(
        Operator("UNIQUE", [total], [distinct, ints(3)], idx_out_type=2),
        Operator("SUM", [distinct, constant([0], np.int32)], [added := ints()]),
        Operator("ADD", [total, ints(3, name="x")], [moved := ints(3)]),
        Operator("ADD", [moved, added], [after]),
        outputs=[after],
    )
    model = compiled(content, carry={"total": "after"})
    for _ in range(2):
        model.run(np.int32([1, 1, 2]))
    assert model.get_carried("total").tolist() == [5, 5, 7]


def test_through_a_loop():
    def values():
        return ints(4), ints(1)

    (cache, k), (looped, j) = values(), values()
    condition = Graph(
        Operator("LESS", [k, constant([4], np.int32)], [Tensor((1,), np.bool_)]), inputs=[cache, k]
    )
    body = Graph(
        Operator("SLICE", [looped, j, constant([1], np.int32)], [old := ints(1)]),
        Operator("ADD", [old, j], [new := ints(1)]),
        Operator("DYNAMIC_UPDATE_SLICE", [looped, new, j], [ints(4)]),
        Operator("ADD", [j, constant([1], np.int32)], [ints(1)]),
    )
    ends = [ints(4, name="cache"), ints(1, name="first")], [ints(4, name="cache"), ints(1)]
    content = write(
        Operator("WHILE", *ends, cond_subgraph_index=condition, body_subgraph_index=body)
    )
    model = compiled(content, carry=["cache"])
    for first in 0, 2:
        assert model.run(np.int32([first])) == [4]
    assert model.get_carried("cache").tolist() == [0, 1, 4, 6]


def test_strings():
    old, new = (Tensor((1,), object, name="words") for _ in range(2))
    both = Tensor((2,), object)
    content = write(
        Operator("GATHER", [Tensor((2,), object, name="x"), constant([1], np.int32)], [new]),
        Operator("GATHER", [old, constant([0, 0], np.int32)], [both]),
    )
    model = compiled(content, carry=["words"])
    assert model.run(np.array(["a", "b"]))[0].tolist() == [b"", b""]
    assert copy.copy(model).run(np.array(["c", "d"]))[0].tolist() == [b"b", b"b"]


@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, -7), (np.uint8, 130), (np.int16, 0)])
def test_it_starts_as_real_zeros(dtype, zero_point):
    cache = Tensor((6,), dtype, 0.5, zero_point, name="cache")
    model = compiled(
        write(Operator("RESHAPE", [cache, constant([6], np.int32)], [replace(cache)])),
        carry=["cache"],
    )
    for _ in range(2):
        assert_same([model.get_carried("cache")], [np.full(6, zero_point, dtype)])
        model.set_carried("cache", np.ones(6, dtype))
        model.reset()


def test_nothing_shares_a_contexts_memory():
    model, given = compiled(write_graphs(writer()), carry=["cache"]), np.ones(6, np.int32)
    first, fresh = model.context(), model.context()
    first.set_carried("cache", given)
    taken, copies = (
        first.get_carried("cache"),
        [copy.copy(first), pickle.loads(pickle.dumps(first))],
    )
    first.run(**arguments(9, 0))
    copies[0].run(**arguments(8, 1))
    model.profile(*arguments(7, 2).values(), repeats=1)
    assert given.tolist() == taken.tolist() == copies[1].get_carried("cache").tolist() == [1] * 6
    assert [
        each.get_carried("cache")[:2].tolist() for each in (first, copies[0], fresh, model)
    ] == [*([9, 1], [1, 8], [0, 0], [0, 0])]
    model.run(**arguments(3, 0))
    assert pickle.loads(pickle.dumps(model)).run(**arguments(4, 1)) == [3]


def test_threads_take_turns():
    model = compiled(summing(), carry={"total": "after"})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.run, np.ones((500, 2), np.int32)))
    assert model.get_carried("total").tolist() == [500, 500]


def test_after_a_failed_run():
    model = compiled(write_graphs(writer()), carry=["cache"])
    with pytest.raises(nnexec.InputError, match="'row'"):
        model.run(**arguments([1, 2], 0))
    assert not model.get_carried("cache").any()
    with pytest.raises(nnexec.ExecutionError, match="GATHER"):
        model.run(**arguments(5, 1, pick=6))
    assert model.get_carried("cache").tolist() == [0, 5, 0, 0, 0, 0]
    assert model.run(**arguments(6, 2, pick=2)) == [6]


def test_it_may_be_set_to_another_size_along_a_free_dimension():
    model = compiled(summing(shape_signature=(-1,)), carry={"total": "after"})
    model.set_carried("total", np.int32([1, 2, 3]))
    assert model.run(np.int32([1, 1, 1]))[0].tolist() == [-1, -2, -3]
    model.set_carried("total", np.int32([1]))
    with pytest.raises(nnexec.InputError, match=r"'total': its input has shape \[1\], .* \[3\]"):
        model.run(np.int32([1, 1, 1]))
    assert model.get_carried("total").tolist() == [1]


def quantized(scale, zero_point=0):
    return Tensor((6,), np.int8, scale, zero_point, name="cache")


def growing(declared):
    cache = ints(2, name="cache")
    return Graph(
        Operator("CONCATENATION", [cache, ints(1)], [ints(*declared, name="cache")], axis=0)
    )


def converting(source, result):
    return Graph(Operator("QUANTIZE", [source], [result]), signature="s")


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        ([growing((3,))], r"input 'cache' is int32 \[2\], but output 'cache' is int32 \[3\]"),
        ([growing(())], r"its input has shape \[2\], but its output comes out with shape \[3\]"),
        ([growing((2,))], r"its input has shape \[2\], but its output comes out with shape \[3\]"),
        (
            [converting(quantized(0.5), quantized(0.25))],
            "scale 0.5 .* output 'cache' .* scale 0.25",
        ),
        ([converting(quantized(0.5), quantized(0.5, 1))], "zero point 0, but .* zero point 1"),
        ([converting(Tensor((6,), name="cache"), quantized(0.5))], r"float32 \[6\], but .* int8"),
        (
            [writer("a"), writer("b", cache=ints(7, name="cache"))],
            r"signature 'a' is int32 \[6\], but input 'cache' of signature 'b' is int32 \[7\]",
        ),
    ],
)
def test_ends_that_differ_are_refused(graphs, message):
    with pytest.raises(nnexec.InputError, match=f"cannot carry 'cache': .*{message}"):
        compiled(write_graphs(*graphs), carry=["cache"])


@pytest.mark.parametrize(
    ("carry", "message"),
    [
        (
            ["cash"],
            r"'cash', which is not one of the model's inputs: \['cache', 'row', 'at', 'pick'\]",
        ),
        (["row"], r"'row', which is not one of the model's outputs: \['cache', 'got'\]"),
        ({"cache": 0}, "carry takes names, or a mapping between them, not 0"),
        (3, "not 3"),
        ([["cache"]], r"not \['cache'\]"),
    ],
)
def test_wrong_names_are_refused(carry, message):
    with pytest.raises(nnexec.InputError, match=message):
        compiled(write_graphs(writer()), carry=carry)


def test_other_mistakes_are_named():
    model = compiled(write_graphs(writer()), carry=["cache"])
    with pytest.raises(nnexec.InputError, match="'cache' does not name one of the model's inputs"):
        model.run(cache=np.zeros(6, np.int32), **arguments(1, 0))
    with pytest.raises(nnexec.InputError, match=r"'row' is not one of the carried .*\['cache'\]"):
        model.get_carried("row")
    with pytest.raises(nnexec.InputError, match=r"tensor 'cache' is int64 of shape \[6\], but"):
        model.set_carried("cache", np.zeros(6, np.int64))
    with pytest.raises(nnexec.InputError, match=r"carry is for \.tflite files"):
        nnexec.compile(unary("ABS", shape=(1,)), carry=["x"])
    with pytest.raises(nnexec.NnexecError, match="its variables take 24 bytes"):
        compiled(write_graphs(writer()), carry=["cache"], limits=nnexec.Limits(arena_bytes=16))


@pytest.mark.parametrize("name", ["llama.f32", "llama.dyn4b32", "smollm.dyn8", "smollm.wo4"])
def test_a_decoder_gives_what_it_does_when_its_cache_is_passed(shared, name):
    path = shared / f"models/modern/{name}.tflite"
    model = nnexec.load(path)
    names = [each for each in model.signatures["decode"].inputs if each.startswith("kv_")]
    plain, carrying = nnexec.compile(model), nnexec.compile(model, carry=names, threads=2)
    cache = {each: carrying.get_carried(each) for each in names}
    buffers = list(carrying._state.values.values())
    for signature, position in ("prefill_8", 0), ("decode", 8), ("decode", 9):
        feed = signature_inputs(path, model, signature)
        feed = {key: value for key, value in feed.items() if key not in cache}
        feed["input_pos"] = position + np.arange(feed["input_pos"].size, dtype=np.int32)
        feed["mask"][...] = np.where(np.arange(32) <= feed["input_pos"][:, None], 0, -1e30)
        results = plain.run(signature=signature, **feed, **cache)
        results = dict(zip(model.signatures[signature].outputs, results, strict=True))
        cache = {each: results.pop(each) for each in names}
        assert_same(carrying.run(signature=signature, **feed), list(results.values()))
        assert_same([each.array for each in buffers], list(cache.values()))


@pytest.mark.parametrize("family", ["llama", "smollm"])
def test_a_static_decoder_whose_cache_changes_its_scale_is_refused(shared, family):
    model = nnexec.load(shared / f"models/modern/{family}.w8a8.tflite")
    names = [each for each in model.signatures["decode"].inputs if each.startswith("kv_")]
    with pytest.raises(nnexec.InputError, match=r"cannot carry 'kv_.* with scale .* with scale"):
        nnexec.compile(model, carry=names)

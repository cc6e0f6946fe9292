"""Asks LiteRT about many files at once. Some make it abort, or write outside their tensors."""

import contextlib
import ctypes
import os
import pickle
import resource
import signal
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from tests.support.oracle import _invoke

_M_PERTURB = -6  # glibc's option that fills new memory
_MOST_BYTES = 2**32  # a size that is misread can be huge
_MOST_SECONDS = 10


@contextlib.contextmanager
def litert():
    """Gives a function from a resolver's name and forms to each one's outputs. They are None where
    LiteRT refuses or aborts."""

    def ask(resolver, forms):
        questions = [(k.content, list(map(_as_given, k.inputs)), k.is_mixed) for k in forms]
        answers = pool.submit(_answer_all, resolver, questions).result()
        return [
            outputs and list(map(_as_meant, outputs, (form.kind_of[k] for k in form.results)))
            for form, outputs in zip(forms, answers, strict=True)
        ]

    with ProcessPoolExecutor(1, get_context("spawn"), _start) as pool:
        yield ask


def _as_given(array):
    """LiteRT takes and gives float8 as bytes."""
    return array.view(np.uint8) if array.dtype.name.startswith("float8") else array


def _as_meant(array, kind):
    if kind.type.startswith("float8") and array.dtype in (np.int8, np.uint8):
        return array.view(kind.dtype)
    return array.astype(object) if array.dtype.kind == "S" else array


def _start():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    ctypes.CDLL(None).mallopt(_M_PERTURB, 0xA5)  # so what is left unwritten shows, and never varies


def _answer_all(resolver, questions):
    """A child answers until it runs a file of mixed types, after which its heap may be corrupt."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def answer(content, inputs):
        signal.alarm(_MOST_SECONDS)
        with contextlib.suppress(RuntimeError, ValueError):
            kind = OpResolverType[resolver]
            interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kind)
            interpreter.allocate_tensors()
            return _invoke(interpreter, inputs, [])
        return None

    answers = []
    while len(answers) < len(questions):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                for content, inputs, is_mixed in questions[len(answers) :]:
                    outputs = answer(content, inputs)
                    os.write(writing, pickle.dumps(outputs))
                    if outputs is not None and is_mixed:
                        break
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writing)
        with open(reading, "rb") as replies:
            while replies.peek(1):
                answers.append(pickle.load(replies))
        if os.waitpid(child, 0)[1]:
            answers.append(None)
    return answers

"""LiteRT's reference kernels, in a process of their own because some inputs make them abort.

Requests and replies are pickles on the child's standard input and output.
"""

import contextlib
import os
import pickle
import resource
import subprocess
import sys

import numpy as np


class RefusedError(Exception):
    """LiteRT reported an error."""


class AbortedError(Exception):
    """LiteRT took its process down."""


class Oracle:
    def __init__(self):
        self._process = None

    def run(self, content, inputs, keep=()):
        """The model's outputs, then the tensors whose indices are in `keep`."""
        return self._ask("_interpret", content, inputs, list(keep))

    def play(self, content, calls, keep=()):
        """The same for each of several calls on one interpreter, which resizes its inputs to fit.

        A call is a list of inputs, or a signature's name with a dict of them, which gives a dict.
        """
        return self._ask("_play", content, calls, list(keep))

    def resolves(self, content):
        """Whether LiteRT has a kernel for each of the file's operators, at its version."""
        try:
            self._ask("_load", content)
        except RefusedError as error:
            return "Didn't find op" not in str(error)
        except AbortedError:
            pass
        return True

    def micro(self, content, calls):
        """TFLite Micro's outputs for each of several lists of inputs."""
        return self._ask("_micro", content, calls)

    def _ask(self, *request):
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        try:
            _send(request, self._process.stdin)
            reply = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            raise AbortedError(f"exit status {self.close()}") from None
        except BaseException:  # the reply would go to the next request
            self.close()
            raise
        if isinstance(reply, str):
            raise RefusedError(reply)
        return reply

    def close(self):
        """Ends the process and returns its exit status. The next `run` starts another."""
        process, self._process = self._process, None
        if process is None:
            return None
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()
        return process.wait()


def _send(message, stream):
    pickle.dump(message, stream)
    stream.flush()


def _open(content, keep):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    return Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=bool(keep),
    )


def _load(content):
    _open(content, ())


def _interpret(content, inputs, keep):
    interpreter = _open(content, keep)
    interpreter.allocate_tensors()
    return _invoke(interpreter, inputs, keep)


def _play(content, calls, keep):
    interpreter, replies = _open(content, keep), []
    for call in calls:
        if isinstance(call, tuple):
            replies.append(interpreter.get_signature_runner(call[0])(**call[1]))
            continue
        pairs = zip(interpreter.get_input_details(), call, strict=True)
        resized = [(d["index"], a.shape) for d, a in pairs if tuple(d["shape"]) != a.shape]
        for index, shape in resized:
            interpreter.resize_tensor_input(index, shape)
        if resized or not replies:  # allocating resets the variable tensors
            interpreter.allocate_tensors()
        replies.append(_invoke(interpreter, call, keep))
    return replies


def _micro(content, calls):
    from ai_edge_litert.schema_py_generated import Model
    from tflite_micro import runtime

    interpreter, replies = runtime.Interpreter.from_bytes(content, arena_size=2**24), []
    count = Model.GetRootAs(content).Subgraphs(0).OutputsLength()
    for inputs in calls:
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        replies.append([interpreter.get_output(position) for position in range(count)])
    return replies


def _invoke(interpreter, inputs, keep):
    for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
        if array.size:
            interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    outputs = [details["index"] for details in interpreter.get_output_details()]
    return [_fetch(interpreter, index) for index in outputs + keep]


def _fetch(interpreter, index):
    details = interpreter._get_tensor_details(index, 0)
    if details["shape"].all():
        return np.asarray(interpreter.get_tensor(index))
    return np.empty(details["shape"], details["dtype"])  # get_tensor refuses these


def _serve():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever LiteRT prints stays out of the replies
    while True:
        function, *request = pickle.load(sys.stdin.buffer)
        try:
            reply = globals()[function](*request)
        except (RuntimeError, ValueError) as error:
            reply = str(error)
        _send(reply, replies)


if __name__ == "__main__":
    _serve()

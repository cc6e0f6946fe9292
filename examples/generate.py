"""Prints a language model's answer as it is generated: python examples/generate.py MODEL PROMPT

MODEL is a .tflite file from convert_smollm2.py. Each token is the likeliest one.
"""

import argparse
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

import nnexec

CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
END = "<|im_end|>"


class Decoder:
    """The compilation keeps the cache of keys and values, and both signatures update it."""

    def __init__(self, path, threads=1):
        model = nnexec.load(path)
        decode = model.signatures["decode"]
        cache = [name for name in decode.inputs if name in decode.outputs]
        self.compiled = nnexec.compile(model, threads=threads, arithmetic="accurate", carry=cache)
        self.prefill = next(name for name in model.signatures if name.startswith("prefill_"))
        self.chunk = int(self.prefill.removeprefix("prefill_"))
        # The mask has a column for each position in the cache.
        self.capacity = next(each.shape[-1] for each in model.inputs if "mask" in each.name)

    def run(self, signature, tokens, first):
        positions = np.arange(first, first + len(tokens), dtype=np.int32)
        mask = np.where(np.arange(self.capacity) <= positions[:, None], 0, -1e30)
        return self.compiled.run(
            signature=signature,
            tokens=np.int32([tokens]),
            input_pos=positions,
            mask=np.float32([[mask]]),
        )

    def continuation(self, prompt):
        """Yields the tokens that follow those of the prompt, until the cache is full."""
        if not 0 < len(prompt) <= self.capacity:
            raise ValueError(f"the prompt has {len(prompt)} tokens, of at most {self.capacity}")
        # The last token is decoded, since a prefill gives no logits. A short chunk is padded: what
        # the padding leaves in the cache stays masked until it is overwritten.
        *earlier, token = prompt
        for first in range(0, len(earlier), self.chunk):
            first = min(first, self.capacity - self.chunk)
            self.run(self.prefill, (earlier + [0] * self.chunk)[first : first + self.chunk], first)
        for position in range(len(earlier), self.capacity):
            (logits,) = self.run("decode", [token], position)
            token = int(logits.argmax())
            yield token


def main():
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("model")
    parser.add_argument("prompt")
    parser.add_argument(
        "--tokenizer",
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        help="a tokenizer.json file, or a name on Hugging Face",
    )
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()

    load = Tokenizer.from_file if Path(options.tokenizer).is_file() else Tokenizer.from_pretrained
    tokenizer = load(options.tokenizer).compile()
    prompt = [int(each) for each in tokenizer.encode(CHAT.format(options.prompt)).ids]
    stream, end = tokenizer.decode_stream(), tokenizer.token_to_id(END)
    try:
        tokens = Decoder(options.model, options.threads).continuation(prompt)
        for token in takewhile(lambda each: each != end, islice(tokens, options.tokens)):
            print(
                stream.step(token) or "", end="", flush=True
            )  # a token may end inside a character
    except (nnexec.NnexecError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    print()


if __name__ == "__main__":
    main()

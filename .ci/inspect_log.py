"""Has the real Inspect write logs with its mock model, which needs no network: inspect_log.py FOLDER.

Of 40 samples, each run twice, 29 are right, 10 are wrong and one raises an error.
"""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, solver


@solver
def breaks_on_one():
    async def solve(state, generate):
        if state.sample_id == 40:
            raise RuntimeError("the tool is down")
        return state

    return solve


def answer(*_):
    output = ModelOutput.from_content("mockllm/model", "yes")
    # Without a count of tokens, the mock model would download a tokenizer.
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    return output


samples = [Sample(f"Question {n}", target="no" if n <= 10 else "yes", id=n) for n in range(1, 41)]
task = Task(samples, solver=[breaks_on_one(), generate()], scorer=includes(), epochs=2)
options = {"model": get_model("mockllm/model", custom_outputs=answer), "display": "none"}
for kind in ("eval", "json"):
    eval(task, log_dir=f"{sys.argv[1]}/{kind}", log_format=kind, fail_on_error=False, **options)
eval(task, log_dir=f"{sys.argv[1]}/failed", fail_on_error=True, **options)

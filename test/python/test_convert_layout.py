"""`--qops-convert-layout` keeps the results and the errors of random programs."""

import pytest
from programs import as_list
from random_choices import SEEDS
from random_outcomes import assert_same, call, spoil
from random_programs import STEPS, Chain, start_image

import qops

IMAGE_STEPS = [step for step in STEPS if step.start is start_image]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program_in_each_layout(seed):
    chain = Chain(seed, IMAGE_STEPS)
    text = chain.program.text(chain.chain[-1])
    print(text)
    reference = qops.compile(text, target="reference")
    expected = as_list(reference(*chain.program.inputs))
    spoiled = [spoil(chain) for _ in range(2 if chain.program.inputs else 0)]
    outcomes = [call(reference, inputs) for inputs in spoiled]

    for layout in ("nchw", "nhwc", "nchw4"):
        flag = f"qops-convert-layout{{to={layout}}}"
        module = qops.Module(text).run_passes(flag)
        once = str(module)
        assert str(module.run_passes(flag)) == once
        if layout == "nhwc":
            assert once.count("layout = nhwc") == once.count("conv2d") + once.count("pool2d")

        converted = qops.compile(module, target="reference")
        assert_same(as_list(converted(*chain.program.inputs)), expected)
        for inputs, outcome in zip(spoiled, outcomes, strict=True):
            assert_same(call(converted, inputs), outcome)

import re

from derain_jax import pretrained
from derain_jax.training.config import shipped_names


def test_every_model_and_config_is_listed_with_its_size(cli):
    status, output, _ = cli("models")
    assert status == 0
    listed = dict(re.findall(r"^(\S+)  \(([\d,]+) parameters", output, re.M))
    assert list(listed) == [*pretrained.names(), *shipped_names()]
    assert (listed["prenet"], listed["hdrnet"]) == ("168,963", "482,080")
    assert re.search(r"Rain100L: \d\d\.\d\d / 0\.\d+ \(protocol y\)", output)
    assert re.search(r"test split.*: \d\d\.\d\d / 0\.\d+ \(protocol rgb\)", output)

"""What can be checked of the Dockerfile without building it."""

import re
from pathlib import Path


def test_the_user_is_a_number_that_owns_the_data_and_is_not_root():
    dockerfile = (Path(__file__).parents[1] / "Dockerfile").read_text()
    user = re.findall(r"^USER (\S+)", dockerfile, re.MULTILINE)[-1]
    assert re.fullmatch(r"[1-9]\d*", user)
    assert re.search(rf"useradd .*--uid {user} .*--home-dir /data", dockerfile)

"""The tests are a package, so that a folder such as `io` hides nothing in the standard library."""

import pytest

pytest.register_assert_rewrite("tests.support")

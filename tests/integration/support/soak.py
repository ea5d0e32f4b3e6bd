"""Tests with a quick form for the suite, and a long one for scripts/soak."""

import os

import pytest

SOAKING = bool(os.environ.get("SANDBAR_SOAK"))
LONG_DEADLINE = 900


def amount(quick, long):
    return long if SOAKING else quick


def has_long_form(test):
    return pytest.mark.soak(pytest.mark.deadline(LONG_DEADLINE)(test) if SOAKING else test)

import unittest

from calculator import mean


class MeanTest(unittest.TestCase):
    def test_keeps_the_fraction(self) -> None:
        self.assertEqual(mean([1, 2]), 1.5)

"""The former name of `waitlab.study.alternatives`."""

from waitlab.study.alternatives import *  # noqa: F403
from waitlab.study.alternatives import simple_alternatives

yardsticks = simple_alternatives

"""Fetch the language data ahead of time, as a cluster's login node may have to: python -m augcheck.resources"""

from augcheck.io.resources import fetch_all
from augcheck.terminal import commands

if __name__ == "__main__":
    commands.run(fetch_all, description=__doc__)

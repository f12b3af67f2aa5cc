"""Build, test and run plugins for HomeAgent, XiaoQing and MaiBot."""

__version__ = "0.2.0"

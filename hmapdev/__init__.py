"""Build, test and run plugins for HomeAgent, XiaoQing, MaiBot and NoneBot."""

__version__ = "0.3.0"

"""Lock a plugin's Python packages and vendor them for each platform.

`lock` and `vendor` serve every build. The other modules load only when uv has work to do.
"""

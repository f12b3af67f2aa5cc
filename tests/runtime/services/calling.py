def caller(harness, plugin="k"):
    """Call the runtime as a plugin that has `KERNEL_TOOL` would."""

    def kernel(method, /, **params):
        if "definition" in params:
            params["def"] = params.pop("definition")
        return harness.call(f"{plugin}_kernel", method=method, params=params)["result"]

    return kernel

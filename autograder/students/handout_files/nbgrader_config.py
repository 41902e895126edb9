"""Settings for `make score`, and for the Validate button in JupyterLab."""

c = get_config()  # type: ignore[name-defined]  # noqa: F821  (nbgrader supplies it)
c.Execute.timeout = 120
c.Validator.width = 200

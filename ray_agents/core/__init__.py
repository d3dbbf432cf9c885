"""The loop, its plain data, and the protocols that the rest implement. It knows neither Ray nor HTTP."""

"""The device's end of `deploy`.

It runs before anything is installed, so it uses only the standard library and the modules that
`deploying.remote` sends with it. The process may be killed at any line.
"""

"""The page, in Chromium. This is a package so that its tests can share one browser, which ends with them."""

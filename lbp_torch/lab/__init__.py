"""Make forgeries, train and evaluate. Nothing on the scan path imports this package."""

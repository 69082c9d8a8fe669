"""Prices, and a workspace's account of credits."""

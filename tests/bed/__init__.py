"""What the lab and the VM bed share: the scenario language, its runner and the checks.

A bed subclasses bed.Bed and hands the class to cli.main.
"""

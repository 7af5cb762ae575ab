#!/bin/sh -e
fencectl node resume beta

#!/bin/sh -e
fencectl node drain beta

#!/bin/sh -e
fencectl init cluster.conf
systemctl enable --now fenced

#!/bin/sh -e
systemctl reboot

#!/bin/sh -e
systemctl stop postgresql@15-main
echo manual >/etc/postgresql/15/main/start.conf
systemctl daemon-reload
pg_conftool 15 main set data_directory /srv/db/main
pg_conftool 15 main set listen_addresses '*'
echo 'host app app 192.0.2.0/24 scram-sha-256' >>/etc/postgresql/15/main/pg_hba.conf
mkdir -p /srv/db

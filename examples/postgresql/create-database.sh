#!/bin/sh -e
runuser -u postgres -- psql -v ON_ERROR_STOP=1 <<'END'
\getenv password APP_PASSWORD
CREATE ROLE app LOGIN PASSWORD :'password';
CREATE DATABASE app OWNER app;
END

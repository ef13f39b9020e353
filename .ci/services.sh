# shellcheck shell=bash
# Sourced by .ci/run. Starts PostgreSQL and an S3-compatible server on loopback, installing them if
# they are absent, and exports the variables that the tests look for. Call stop_services afterwards:
#
#   source .ci/services.sh

services_dir=$(mktemp -d)

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# PostgreSQL refuses to run as root.
as_database_user() {
    if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

start_postgres() {
    if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
        local sudo=()
        [ "$(id -u)" = 0 ] || sudo=(sudo)
        "${sudo[@]}" apt-get update -qq || return
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql || return
    fi
    postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    local home=$services_dir/postgres port password=only-for-tests
    port=$(free_port)
    mkdir "$home"
    echo "$password" >"$home/password"
    if [ "$(id -u)" = 0 ]; then chmod o+x "$services_dir" && chown -R postgres "$home"; fi
    as_database_user "$postgres_bin/initdb" --pgdata "$home/data" --username gate --pwfile "$home/password" \
        --auth scram-sha-256 --encoding UTF8 --locale C --no-sync >/dev/null || return
    as_database_user "$postgres_bin/pg_ctl" start --pgdata "$home/data" --log "$home/log" --silent \
        --options "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off" || return
    export MODELGATE_TEST_POSTGRES="postgresql://gate:$password@127.0.0.1:$port/postgres"
}

start_s3() {
    local venv=${XDG_CACHE_HOME:-$HOME/.cache}/modelgate-ci/moto port
    if [ ! -x "$venv/bin/moto_server" ]; then
        python3 -m venv "$venv" && "$venv/bin/pip" install --quiet 'moto[s3]' flask flask-cors || return
    fi
    port=$(free_port)
    AWS_EC2_METADATA_DISABLED=true "$venv/bin/moto_server" --host 127.0.0.1 --port "$port" \
        >"$services_dir/s3.log" 2>&1 &
    s3_pid=$!
    for _ in $(seq 300); do
        if (exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
            export MODELGATE_TEST_S3="http://127.0.0.1:$port"
            return
        fi
        sleep 0.1
    done
    cat "$services_dir/s3.log" >&2
    return 1
}

stop_services() {
    if [ -n "${s3_pid:-}" ]; then kill "$s3_pid" 2>/dev/null || true; fi
    if [ -f "$services_dir/postgres/data/postmaster.pid" ]; then
        as_database_user "$postgres_bin/pg_ctl" stop --pgdata "$services_dir/postgres/data" --mode fast --silent || true
    fi
    rm -rf "$services_dir"
    unset MODELGATE_TEST_POSTGRES MODELGATE_TEST_S3 s3_pid
}

start_postgres && start_s3 || { stop_services; false; }

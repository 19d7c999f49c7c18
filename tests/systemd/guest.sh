#!/bin/bash
# Runs inside the guest that boot.sh makes, with the units as they ship and one drop-in.
passed=0 failed=0
timelines=/var/lib/streamseg

check() { # Try a shell command until it succeeds, for up to $patience seconds. Emulation is slow.
    local until=$((SECONDS + ${patience:-120}))
    until eval "$2" >/tmp/said 2>&1; do
        if ((SECONDS >= until)); then
            echo "FAILED: $1"
            cat /tmp/said
            failed=$((failed + 1))
            return
        fi
        sleep 2
    done
    echo "ok: $1"
    passed=$((passed + 1))
}
once() { patience=0 check "$@"; }
show() { systemctl show --value -p "$1" streamseg; }
metric() { curl -s "127.0.0.1:${2:-9470}/metrics" | grep -qxF "streamseg_source_$1"; }

systemctl --version | head -1
python3 /src/station.py >/tmp/webhook 2>/dev/null &
install -d -m700 /etc/streamseg/credentials
echo 'open/sesame' >/etc/streamseg/credentials/fm1
mkdir -p /etc/systemd/system/streamseg.service.d
cat >/etc/systemd/system/streamseg.service.d/override.conf <<'UNIT'
[Service]
LoadCredential=fm1:/etc/streamseg/credentials/fm1
# Under emulation, the check in a reload can take longer than the default 90 s.
TimeoutStartSec=300
UNIT
systemctl daemon-reload
sed -i 's|http://127.0.0.1:8000/fm1|http://listener:${fm1}@localhost:8000/fm1|' /etc/streamseg/streamseg.toml
cat >>/etc/streamseg/streamseg.toml <<'TOML'
[[source]]
name = "card"
url = "mic"
[[notify]]
webhook = "http://127.0.0.1:8000/hook"
[[notify]]
url = "json://127.0.0.1:8000/apprise"
[[notify]]
command = ["/usr/bin/tee", "-a", "/var/lib/streamseg/paged"]
TOML

once 'the unit starts and reports ready' 'systemctl start streamseg'
once 'it runs as its own user' '[ "$(stat -c %U "/proc/$(show MainPID)")" = streamseg ]'
check 'a stream is up, with its password from a credential' "metric 'up{source=\"fm1\"} 1.0'"
check 'a sound card is up' "metric 'up{source=\"card\"} 1.0'"
check 'the status line counts the sources' 'show StatusText | grep "2 of 2 sources up"'
check 'the page is served' 'curl -fs 127.0.0.1:9470/ | grep -i "<html"'
check 'so is the history behind it' 'curl -fs "127.0.0.1:9470/api/timeline?source=fm1"'
check 'dead air reaches the webhook' 'grep "^/hook.*fm1: dead_air tripped" /tmp/webhook'
check 'dead air reaches an Apprise URL' 'grep "^/apprise.*fm1" /tmp/webhook'
check 'its clip is kept' 'ls $timelines/fm1/clips/*-dead_air-start.mp3'
check 'dead air reaches the command' 'grep "fm1: dead_air tripped" $timelines/paged'
check 'the journal has it as a warning, in JSON' 'journalctl -u streamseg -p warning -o cat | grep "^{.*dead_air"'
systemctl kill --kill-whom=main -s USR1 streamseg
check 'a test alarm is delivered' 'grep "only a test" /tmp/webhook'
once 'another user can read the timelines' 'runuser -u nobody -- grep "\"start\"" $timelines/fm1/*.jsonl'

pid=$(show MainPID)
sed -i 's|^url = "mic"|url = "/src/clip.opus"\nloop = true|; s/^name = "card"/name = "replay"/' /etc/streamseg/streamseg.toml
once 'a reload succeeds' 'systemctl reload streamseg'
check 'the added source is labelled' 'grep "\"label\"" $timelines/replay/*.jsonl'
echo 'chanel = 1' >>/etc/streamseg/streamseg.toml
once 'a bad reload fails' '! systemctl reload streamseg'
check 'and names the key' 'journalctl -u streamseg | grep "chanel.*unknown key"'
sed -i '$d' /etc/streamseg/streamseg.toml
once 'the same process ran throughout' '[ "$(show MainPID) $(show NRestarts) $(show ActiveState)" = "$pid 0 active" ]'

kill -STOP "$pid"
check 'the watchdog restarts a stuck process' '[ "$(show NRestarts) $(show ActiveState)" = "1 active" ]'
check 'the downtime is a gap' 'grep not_running $timelines/fm1/*.jsonl'
once 'the alarm survived, and tripped once' \
    "metric 'alarm{alarm=\"dead_air\",source=\"fm1\"} 1.0' && [ \$(grep -c '^/hook.*fm1: dead_air' /tmp/webhook) = 1 ]"
once 'a stop is clean' 'systemctl stop streamseg && [ "$(show Result)" = success ]'
once 'the timeline is finished' 'cat $timelines/replay/*.jsonl | tail -1 | grep "\"type\": \"end\""'
once 'the password is nowhere' '! { journalctl; cat $timelines/*/*.jsonl /tmp/webhook; } | grep sesame'

printf '[output]\ndirectory = "%s"\n[http]\nlisten = "127.0.0.1:9471"\n' $timelines >/etc/streamseg/b.toml
printf '[[source]]\nname = "b"\nurl = "/src/clip.opus"\n' >>/etc/streamseg/b.toml
once 'an instance of the template starts' 'systemctl start streamseg@b'
check 'and serves its own port' "metric 'up{source=\"b\"} 1.0' 9471"
systemctl stop streamseg@b

echo 'chanel = 1' >>/etc/streamseg/streamseg.toml
once 'a bad configuration does not start' '! systemctl start streamseg'
sleep 6
once 'and is not restarted' '[ "$(show ActiveState) $(show ExecMainStatus)" = "failed 2" ]'

systemd-analyze security streamseg | tail -1
journalctl -u streamseg -u streamseg@b -o cat --no-pager | grep -v '^ *File '
echo "$passed passed, $failed failed"

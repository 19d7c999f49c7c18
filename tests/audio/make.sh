#!/bin/bash
# Rebuilds the test stems and the demo clip from Debian 12 packages (see README.md here). Needs ffmpeg.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
apt-get download asterisk-core-sounds-en-g722 singularity-music redeclipse-data
for package in *.deb; do dpkg-deb -x "$package" .; done

encode() { ffmpeg -v error -y "${@:2}" -map_metadata -1 -ac 1 -ar 16000 -c:a libopus -b:a 40k "$1"; }
level="loudnorm=I=-23:LRA=20,aresample=16000"
encode "$here/speech.opus" -i usr/share/asterisk/sounds/en_US_f_Allison/demo-instruct.g722 -ss 0.7 -t 40 -af "$level"
encode "$here/music.opus" -ss 60 -i "usr/share/games/singularity/music/Orbital Elevator.ogg" -t 40 -af "$level"
encode "$here/noise.opus" -stream_loop -1 -i usr/share/games/redeclipse/data/sounds/ambience/river.ogg -t 40 -af "$level"

encode "$here/../../demo/clip.opus" -i "$here/speech.opus" -i "$here/music.opus" -i "$here/noise.opus" -filter_complex "
  [0]atrim=0:30,adelay=8s:all=1,apad=whole_dur=50[speech];
  [1]atrim=0:18,volume='if(lt(t,8),1,0.3)':eval=frame[music];
  [2]atrim=0:18,volume='if(lt(t,10),0.35,1)':eval=frame,adelay=28s:all=1[noise];
  [speech][music][noise]amix=inputs=3:normalize=0"

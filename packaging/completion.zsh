#compdef shakedown cluster-validate
# The program says what fits; else files do.

local -a lines
local program=${${(Q)words[1]}/#\~/$HOME}
lines=(${(f)"$(exec -a shakedown $program complete -- "${(@Q)words[1,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
lines=(${${lines/$'\t'/:}%:})
compset -P 1 '--*='
if (($#lines)); then
    _describe shakedown lines
else
    _files
fi

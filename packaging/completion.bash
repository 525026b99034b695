# Completion of shakedown and cluster-validate in bash. The program says what fits; else files do.
_shakedown() {
    local words=() word
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        # Bash has split --name=value in three.
        if ((${#words[@]} > 1)) && [[ $word == = || ${words[-1]} == --*= ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
    done
    mapfile -t COMPREPLY < <(exec -a shakedown "${1/#\~/$HOME}" complete -- "${words[@]}" 2>/dev/null)
    COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
}
complete -o default -F _shakedown shakedown cluster-validate

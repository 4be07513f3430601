# bash completion. The program knows its own verbs and flags; where it offers nothing, bash offers files.
_signet() {
  mapfile -t COMPREPLY < <(signet --complete "${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f1)
}
complete -o default -F _signet signet

#compdef signet
# zsh completion. The program knows its own verbs and flags; where it offers nothing, zsh offers files.
local -a offers=(${(f)"$(signet --complete "${(@)words[2,CURRENT]}")"})
offers=(${${offers//:/\\:}/$'\t'/:})
_describe signet offers || _files

# fish completion. The program knows its own verbs and flags; where it offers nothing, fish offers files.
function __signet_offers
    set -l word (commandline -ct)
    signet --complete (commandline -opc)[2..] "$word"
end
complete -c signet -n '__signet_offers | string length -q' -f -a '(__signet_offers)'

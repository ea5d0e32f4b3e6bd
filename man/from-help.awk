# Turns one command's --help into a man page. -v page=NAME -v summary=TEXT -v version=VERSION
function text(line) {
    gsub(/\\/, "\\e", line)
    gsub(/-/, "\\-", line)
    gsub(/'/, "\\(aq", line)
    gsub(/`/, "\\(ga", line)
    return "\\&" line
}

function end_block() {
    if (literal)
        print ".fi"
    literal = 0
}

BEGIN {
    printf ".TH %s 1 \"\" \"sandbar %s\" \"sandbar\"\n", toupper(page), version
    printf ".ad l\n.nh\n.SH NAME\n%s \\- %s\n", page, summary
}

/^Usage: / {
    print ".SH SYNOPSIS\n" text(substr($0, 8))
    section = "Usage:"
    next
}

/^$/ {
    end_block()
    if (section == "Usage:")
        print ".SH DESCRIPTION"
    else
        paragraph = 1
    section = ""
    next
}

/^(Commands|Examples?|Options):$/ {
    end_block()
    print ".SH " toupper(substr($0, 1, length($0) - 1))
    section = $0
    paragraph = 0
    next
}

paragraph {
    print ".PP"
    paragraph = 0
}

section == "Commands:" || section == "Options:" {
    sub(/^ +/, "")
    if (!match($0, /  +/)) {
        print text($0)
        next
    }
    term = substr($0, 1, RSTART - 1)
    print ".TP\n\\fB" text(term) "\\fR\n" text(substr($0, RSTART + RLENGTH))
    if (section == "Commands:")
        related = related ".BR " page "-" term " (1),\n"
    next
}

/^ / && !literal {
    print ".nf"
    literal = 1
}

!/^ / { end_block() }

{ print text($0) }

END {
    end_block()
    print ".SH SEE ALSO\n" related "\\fB" (page == "sandbar" ? "sandbar-runtime" : "sandbar") "\\fR(1)"
}

size: small
verbs: [get]

size: large
verbs: [get, list]

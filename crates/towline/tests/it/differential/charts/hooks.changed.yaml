tag: "2"

image:
  tag: "1.27"
# What the pods answer on the demo's node.
status: 200

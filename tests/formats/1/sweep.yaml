base: folders.yaml
grid: {norm.type: [batch, layer]}

# Times a keyspace of many small tables, where the cost of each step decides:
#
#   rsbulk apply benches/keyspace.yaml --var host=HOST:PORT --var dir=$(mktemp -d) --report report.json
#
# It makes the keyspaces `many` and `many_copy`, which must not exist.
version: 1
name: keyspace

vars:
  host:
  dir:
  tables: 200

clusters:
  main: { hosts: ["{{ host }}"] }

state: { dir: "{{ dir }}/state" }

steps:
  - id: tables
    cql:
      statements: |
        {% for keyspace in ["many", "many_copy"] %}
        CREATE KEYSPACE {{ keyspace }} WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1};
        {% for n in range(tables) %}
        CREATE TABLE {{ keyspace }}.t{{ n }} (category text, sku text, name text, price decimal,
            in_stock boolean, added timestamp, PRIMARY KEY (category, sku));
        {% endfor %}
        {% endfor %}

  - id: load
    for_each: "{{ range(tables) | list }}"
    load: { from: ../examples/quickstart/products.csv, to: "many.t{{ item }}" }

  - id: copy
    copy: { from: { keyspace: many }, to: { keyspace: many_copy } }

  - id: verify
    verify: { step: copy }

  - id: unload
    for_each: "{{ range(tables) | list }}"
    unload: { from: "many.t{{ item }}", to: "{{ dir }}/t{{ item }}/" }

# Guards a feature table before training. It needs no model.
#   modelgate check examples/orders_test.csv -p policies/features.yaml
drift_from: ../examples/orders_train.csv # a table that you trust
columns: {id: order, cluster: customer} # ids are unique, and "*" leaves out columns with a role
schema: # one bad row makes the table invalid
  columns:
    order: {str_matches: '^A\d+$'}
    age: {dtype: int64, in_range: {min_value: 18, max_value: 120}}
    amount: {greater_than: 0, nullable: true}
    label: {isin: [0, 1]}
    score: {in_range: {min_value: 0, max_value: 1}}
checks: # these judge the table as a whole
  - count >= 500
  - missing(column="*") <= reference + 0.02
  - psi(column="*") <= 0.2
  - unseen(column=channel) <= 1% # a rare new category barely moves psi

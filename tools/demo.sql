CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, amount REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
INSERT INTO orders SELECT i, printf('customer %d', i * 7919 % 5000), i % 997 FROM n;
CREATE INDEX by_customer ON orders(customer);
SELECT count(*), max(length(amounts))
FROM (SELECT upper(customer), group_concat(amount) AS amounts FROM orders GROUP BY 1);

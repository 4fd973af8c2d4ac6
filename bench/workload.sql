-- About two seconds of sqlite3: inserts, an index, a join, sorting and text functions.
DROP TABLE IF EXISTS orders;
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, amount REAL, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500000)
INSERT INTO orders
SELECT i, (i * 7919) % 20011, (i * 104729) % 1000 / 10.0, printf('order %d for %x', i, i * 31) FROM n;
CREATE INDEX by_customer ON orders(customer);
SELECT count(*) FROM (SELECT customer, sum(amount) AS total FROM orders GROUP BY customer ORDER BY total);
SELECT count(*) FROM orders a JOIN orders b ON b.customer = a.id WHERE a.amount < b.amount;
SELECT count(DISTINCT upper(substr(note, 7, 12))) FROM orders WHERE note LIKE '%1%f%';
SELECT max(rank) FROM (SELECT rank() OVER (PARTITION BY customer ORDER BY amount) AS rank FROM orders);

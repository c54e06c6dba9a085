CREATE TABLE orders (order_id TEXT PRIMARY KEY, customer_id TEXT NOT NULL, item TEXT, amount REAL, status TEXT, placed_on TEXT);
INSERT INTO orders VALUES
    ('A1001', 'guest', 'Wireless headphones', 399.0, 'delivered', '2025-03-02'),
    ('A1002', 'guest', 'Desk lamp', 129.0, 'delayed in transit', '2025-03-09'),
    ('A1003', 'guest', '电热水壶', 159.0, '已签收', '2025-03-11'),
    ('B2001', 'C1002', 'Office chair', 899.0, 'shipped', '2025-03-05'),
    ('B2002', 'C1002', '机械键盘', 459.0, '已退款', '2025-03-07');

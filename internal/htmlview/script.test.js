// Tests the parts of the script that need no page. e2e/browser drives the rest.

import assert from "node:assert/strict";
import test from "node:test";

import { duration, quantity } from "./script/format.js";
import { matcher } from "./script/match.js";

test("a search matches whole addresses, and queue pairs in either base", () => {
  for (const [query, hit, miss] of [
    ["10.1.0.1", "to 10.1.0.1.", "10.1.0.16 110.1.0.1"],
    ["10.1.0.1", "10.1.0.1 -> 10.2.0.2", "10.1.0.1.5"],
    ["10.1.0.", "10.1.0.16", "10.1.01.6"],
    ["2001:DB8:0:0::1", "2001:db8::1 -> fe80::2", "2001:db8::1:5 2001:db8::1a"],
    ["fe80::", "fe80::2", "afe80::2"],
    ["02:00:5E:00:02:01", "from 02:00:5e:00:02:01", "02:00:5e:00:02:011"],
    ["282", "0x10a/0x11a", "0x11ab 10.0.0.282 1282 0x282"],
    ["0x00011A", "0x11a/0x1", "282"],
    ["55795", "port 55795", "557951"],
    ["gpu1", "gpu1/mlx5_0", "gpu16"],
    ["time 10.0.0.1", "timeout 10.0.0.1", "timeout 10.0.0.2"],
    ["(a+b", "(a+b)", "aab"],
  ]) {
    assert.ok(matcher(query)(hit), `${query} misses ${hit}`);
    assert.ok(!matcher(query)(miss), `${query} matches ${miss}`);
  }
});

test("figures sort by their units", () => {
  assert.deepEqual(["1,204", "3.5 ms", "<0.01%", "12 Gb/s", "+2 us", "-"].map(quantity), [1204, 3.5e6, 0.01, 12e9, 2000, NaN]);
});

test("a time shows as many digits as its axis needs", () => {
  assert.deepEqual([duration(5658810), duration(5658810, 10), duration(2e9, 5e8), duration(0)], ["5.66 ms", "5.65881 ms", "2 s", "0"]);
});

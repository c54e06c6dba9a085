// What the server says about a value or a file, in a clerk's words and in the page's language.
// The server's own sentences are written for a model or a programmer. One that is not known here is shown as it is.
import { labelOf } from "./paths.js";
import { addWords } from "./words.js";

const NUMBER = ["Enter a number, such as 1250.50.", "请输入数字，例如 1250.50。"];
const WHOLE = ["Enter a whole number.", "请输入整数。"];
const DATE = ["Enter a date, such as 2025-03-31.", "请输入日期，例如 2025-03-31。"];
const NEEDED = ["This needs a value.", "此项不能为空。"];
const AT_LEAST = ["This must be at least {a}.", "不能小于 {a}。"];
const AT_MOST = ["This must be at most {a}.", "不能大于 {a}。"];
const ABOVE = ["This must be more than {a}.", "必须大于 {a}。"];
const BELOW = ["This must be less than {a}.", "必须小于 {a}。"];
const ABSENT = ["{a} is not in the text.", "原文中没有 {a}。"];
const PARTLY = ["{a} is only a part of {b}. Take all of it.", "{a} 只是 {b} 的一部分，请选取完整内容。"];

// The first pattern that matches wins. Its groups fill {a} and {b}.
const MESSAGES = [
  [/^(?:is missing|Field required|None is not (?:of type|one of) .*)$/, NEEDED],
  [/is not a 'decimal'$|is not of type 'number'|^Input should be a valid (?:decimal|number)|^Decimal input/, NUMBER],
  [/^is not a finite number$|cannot be read as a number$/, NUMBER],
  [/is not of type 'integer'|^Input should be a valid integer|cannot be read as a whole number$/, WHOLE],
  [/is not a 'date'$|^Input should be a valid date|cannot be read as a date$/, DATE],
  [/cannot be read as a (?:whole )?number in (.+)$/, ["Enter a number in {a}.", "请输入以 {a} 为单位的数字。"]],
  [/is not a '(?:idn-)?email'$|not a valid email address/, ["Enter an email address.", "请输入电子邮件地址。"]],
  [/is not of type 'string'|^Input should be a valid string/, ["Enter a text.", "请输入文字。"]],
  [/is not of type 'boolean'|^Input should be a valid boolean/, ["Choose yes or no.", "请选择“是”或“否”。"]],
  [/is not one of \[|^Input should be '/, ["Choose one from the list.", "请从列表中选择一项。"]],
  [/is less than the minimum of (.+)$/, AT_LEAST],
  [/^Input should be greater than or equal to (.+)$/, AT_LEAST],
  [/is greater than the maximum of (.+)$/, AT_MOST],
  [/^Input should be less than or equal to (.+)$/, AT_MOST],
  [/is less than or equal to the minimum of (.+)$/, ABOVE],
  [/^Input should be greater than (.+)$/, ABOVE],
  [/is greater than or equal to the maximum of (.+)$/, BELOW],
  [/^Input should be less than (.+)$/, BELOW],
  [/should be non-empty$/, NEEDED],
  [/is too short$|^\w+ should have at least /, ["This is too short.", "内容太少。"]],
  [/is too long$|^\w+ should have at most /, ["This is too long.", "内容太多。"]],
  [/has non-unique elements$/, ["Two rows are the same.", "有重复的行。"]],
  [
    /^is not a field of the schema$|^Additional properties|^Extra inputs/,
    ["There is no such field.", "没有这个字段。"],
  ],
  [/^(.+) is not in the text; copy it exactly$/s, ABSENT],
  [/^no words of the text read as (.+); quote/s, ABSENT],
  [/^(.+) is only a part of (.+); copy /s, PARTLY],
  [
    /is not of type |is not a '[\w-]+'$|does not match '|^String should match|^Input should be|is not valid under/,
    ["This is not in the form that the field needs.", "格式不符合该字段的要求。"],
  ],

  [/^confidence [\d.]+ is under/, ["The model is not sure of this.", "模型对此没有把握。"]],
  [/^a second reading gives it/, ["At a second look, the model doubts this.", "模型再看一遍后，对此没有把握。"]],
  [/^the model gave no probabilities/, ["The model does not say how sure it is.", "模型没有给出置信度。"]],
  [
    /^chosen after the model's first answer/,
    ["The model's first answer here was refused.", "模型的第一次回答未通过。"],
  ],
  [/^the model says that the text has no value/, ["The text may not have this value.", "原文中可能没有这个值。"]],
  [/^the words can be read as (.+?) or as (.+)$/, ["This can mean {a} or {b}.", "可能是 {a}，也可能是 {b}。"]],
  [
    /^only (.+) could be read, and/s,
    ["Only {a} was understood. Check the words beside it.", "只读懂了 {a}，请核对旁边的文字。"],
  ],
  [/^the text gives this figure in (.+), and/s, ["The text gives this figure in {a}.", "原文中这个数字的单位是 {a}。"]],
  [/^it is only one end of the range (.+)$/s, ["The text gives a range: {a}.", "原文给出的是一个范围：{a}。"]],
  [/^the text counts from this date: (.+)$/s, ["The text counts from this date: {a}.", "原文从这个日期起算：{a}。"]],
  [/^the text has (.+), which is (.+)$/s, ["The text has {a}, which is {b}.", "原文是 {a}，即 {b}。"]],
  [/^other parts of the text give (.+)$/s, ["Elsewhere the text gives {a}.", "原文其他位置给出的是 {a}。"]],
  [/^it stands in the row of /, ["This value stands in another row of the text.", "这个值在原文中属于另一行。"]],
  [/^it repeats the numbers of /, ["This row repeats another row's numbers.", "这一行与另一行的数字重复。"]],
  [
    /^pages? (.+) (?:is a scan and was|are scans and were) not read/,
    ["These pages could not be read: {a}.", "以下页面无法读取：{a}。"],
  ],
  [/^an attachment was not read/, ["An attachment could not be read.", "有附件无法读取。"]],
  [
    /^the file seems to hold (\d+) documents, on pages (.+?)\. To/,
    ["This file seems to hold {a} documents, on pages {b}.", "此文件似乎包含 {a} 份单据，分别在第 {b} 页。"],
  ],

  [
    /^.+ (?:add up to|is) (-?[\d.]+), but the .+ is (-?[\d.]+)\.$/,
    ["The sum comes to {a}, but this says {b}.", "计算结果是 {a}，而这里是 {b}。"],
  ],
  [
    /^the (?:text|line) also adds up if this is (.+)$/,
    ["The sums also hold if this is {a}.", "如果此项是 {a}，合计同样成立。"],
  ],
  [/^the text also gives (.+) for it, which/, ["Elsewhere the text gives {a}.", "原文其他位置给出的是 {a}。"]],
  [
    /^the sums hold only without (.+) here$|^it adds up only without the row (.+)$/s,
    ["The sums hold only without {a}.", "去掉 {a} 后合计才成立。"],
  ],
  [/^it adds up only since the model/, ["The sums hold only if a number is left out.", "去掉一个数字后合计才成立。"]],
  [
    /^other rows of the text add up as well$/,
    ["Other rows of the text add up too.", "原文中另一些行也能得出这个合计。"],
  ],
  [
    /, and no sum confirms it$|^it completes a sum, but no label/,
    ["This was taken from the text. Check it.", "此项取自原文，请核对。"],
  ],
  [/^it is empty, but the text has rows/, ["The text has rows with amounts.", "原文中有带金额的明细行。"]],
  [/^it is null, but the text has (.+)$/s, ["This is empty, but the text has {a}.", "此项为空，但原文中有 {a}。"]],
  [
    /^(".+") is not in the master list; the nearest is (.+?)(?:; nor .*)?$/s,
    ["{a} is not in the master list. The nearest is {b}.", "主数据中没有 {a}，最接近的是 {b}。"],
  ],
  [/^(".+") is not in the master list/s, ["{a} is not in the master list.", "主数据中没有 {a}。"]],
  [
    /^(".+") fits several entries of the master list: (.+)$/s,
    ["{a} could be any of: {b}.", "{a} 与主数据中的多项相符：{b}。"],
  ],
  [/^it is null, so it cannot be found in the master list/, NEEDED],
  [/^it repeats (.+), which has the same /s, ["This repeats an earlier document: {a}.", "与之前的单据重复：{a}。"]],

  [/^No valid result after /, ["The model gave no usable result for this text.", "模型没有给出可用的结果。"]],
  [/^The input is empty|^The cell is empty| has no text\.$/, ["There is no text here.", "这里没有文本。"]],
  [/^(.+) is not a PDF, or is damaged|^(.+) is damaged, or is not /, ["The file is damaged.", "文件已损坏。"]],
  [/ needs a password\. Save/, ["The file is protected by a password.", "文件有密码保护。"]],
  [/ is in a format that Tenon does not read\. Save it as (.+)\.$/, ["Save the file as {a}.", "请把文件另存为 {a}。"]],
  [/^(.+) has no rows\.$/, ["{a} has no rows.", "{a} 中没有数据行。"]],
  [/^(.+) has no column (".*?") \(/, ["{a} has no column {b}.", "{a} 中没有 {b} 这一列。"]],
  [/^marked for review$/, ["This row was sent to review.", "这一行已被送去复核。"]],
  [/^Item \w+ has already been /, ["Someone has settled this item already.", "此项已被处理。"]],
];
addWords(Object.fromEntries(MESSAGES.map(([, words], index) => [`message_${index}`, words])));

// The key of its words with their values, or else the text itself with its places named as the form names them.
export function wordsFor(text) {
  for (const [index, [pattern]] of MESSAGES.entries()) {
    const found = pattern.exec(text);
    const groups = found?.slice(1).filter(Boolean);
    if (found) return { key: `message_${index}`, values: { a: groups[0], b: groups[1] } };
  }
  return { text: text.replace(/(?<![\w/:.])(?:\/[^\s/,;:]+)+(?=[\s,;:]|$)/g, placeInText) };
}

// A file's path looks like a pointer too, but has no row number in it.
const placeInText = (found) => (/\/\d+(\/|$)/.test(found) ? placeOf(found) : found);

// "/lines/0/amount" is "lines › 1 › amount".
export function placeOf(pointer) {
  const parts = pointer.split("/").slice(1);
  const keys = parts.map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
  return labelOf(keys.map((key, index) => (index > 0 && /^\d+$/.test(key) ? Number(key) : key)));
}

// "/city: is missing", as the server joins the two.
export function fieldErrorIn(text) {
  const found = /^(\/.*?): (.*)$/s.exec(text);
  return found ? { pointer: found[1], message: found[2] } : { pointer: "", message: text };
}

export const isAboutTheText = ({ message: text }) => /not in the text;|^no words of the text|only a part of/.test(text);

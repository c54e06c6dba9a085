// What the page says, in English and Chinese. A screen adds its own words with `addWords`.
const WORDS = {
  other_language: ["中文", "English"],
  theme: ["Light or dark", "浅色或深色"],
  tab_extract: ["Extract", "抽取"],
  tab_ask: ["Ask", "问答"],
  tab_chat: ["Chat", "对话"],
  tab_approvals: ["Approvals", "审批"],
  tab_review: ["Review", "复核"],
  tab_runs: ["Runs", "运行"],
  health_ready: ["Ready", "就绪"],
  health_loading: ["Loading the model", "正在加载模型"],
  health_unavailable: ["Model unavailable", "模型不可用"],
  health_draining: ["Shutting down", "正在关闭"],
  health_offline: ["Offline", "未连接"],
  offline: ["The server cannot be reached.", "无法连接到服务器。"],
  cut: ["The connection broke before the answer ended.", "回答尚未结束，连接已中断。"],
  try_again: ["Try again", "重试"],
  poll_failed: ["The lists of approvals and review items could not be refreshed.", "无法刷新待审批和待复核的列表。"],
  bad_json: ["That is not valid JSON.", "这不是有效的 JSON。"],
  bad_number: ["That is not a number.", "这不是有效的数字。"],
  old_browser: [
    "This browser would round a long number here. Please update it.",
    "此浏览器无法准确处理这里的长数字，请升级浏览器。",
  ],
  working: ["Working", "处理中"],
  stop: ["Stop", "停止"],
  stopped: ["Stopped.", "已停止。"],
  open_run: ["Open the run", "查看运行"],

  delete: ["Delete", "删除"],
  progress: ["Progress", "进度"],
  not_saved: ["Not saved", "未保存"],
  row_number: ["row {number}", "第 {number} 行"],
  sign_out_unsaved: ["You have work that is not saved. Sign out and drop it?", "你还有未保存的内容。要退出并放弃吗？"],
  sign_in: ["Sign in", "登录"],
  sign_out: ["Sign out", "退出"],
  key: ["API key", "API 密钥"],
  owner_key_hint: [
    "If you started this server, open the link that it printed, or get your key with",
    "如果服务器是你启动的，请打开它输出的链接，或用这条命令查看你的密钥：",
  ],
  key_hint: ["For anybody else, the server's operator makes a key with", "其他人的密钥由管理员用这条命令生成："],
  key_revoked: [
    "Your key has been revoked. Sign in with a new one. What you typed is kept.",
    "你的密钥已被吊销，请使用新密钥登录。已输入的内容会保留。",
  ],
  not_signed_in: ["You are not signed in.", "你尚未登录。"],
  bad_key: ["This key is not known, or has been revoked.", "密钥不存在或已被吊销。"],

  text: ["Text", "文本"],
  text_hint: ["Paste a message, a form or a document", "粘贴一条消息、一份表单或文档"],
  sample: ["Use an example", "填入示例"],
  sample_text: [
    "Hello, this is Maria Lopez from Denver. Order A1002, a desk lamp, arrived broken on Tuesday.",
    "你好，我是李明，住在成都市。订单 A1003 的电热水壶周二送到，已经摔坏了。",
  ],
  sample_fields: [
    "name:verbatim, city:verbatim, order_id:verbatim, product:verbatim",
    "姓名:verbatim, 城市:verbatim, 订单号:verbatim, 商品:verbatim",
  ],
  schema: ["Schema", "结构"],
  default_schema: ["The server's own", "服务器默认"],
  own_schema: ["Your own fields…", "自定义字段…"],
  saved_schemas: ["Saved schemas", "已保存的结构"],
  learnt_models: ["Learnt models", "已学好的模型"],
  ready_made: ["Ready-made schemas", "内置结构"],
  did_you_mean: [
    "“{entry}” is taken as a field's name. Did you mean “{meant}”?",
    "“{entry}”会被当作字段名。你想写的是“{meant}”吗？",
  ],
  use_it: ["Use that", "就用这个"],
  own_hint: [
    "name:verbatim, age:int, tags:list — or a JSON Schema",
    "姓名:verbatim, 年龄:int, 标签:list，或一份 JSON Schema",
  ],
  threshold: ["Review below (%)", "低于此置信度送复核（%）"],
  by_default: ["default", "默认"],
  extract: ["Extract", "抽取"],
  result: ["Fields", "字段"],
  extract_empty: [
    "Fields appear here as the model writes them, each lit in the text.",
    "模型写出的字段会实时显示在这里，并在原文中标出。",
  ],
  confidence: ["Confidence", "置信度"],
  valid: ["Valid", "校验通过"],
  needs_review: ["Needs review", "需要复核"],
  corrected: ["Corrected", "已纠正"],
  overruled: ["Typed by the reviewer. It is not in the text.", "由复核人填写，原文中没有这个值。"],
  unsourced: ["(not found in the text)", "（原文中未找到）"],
  partly_read: ["The model read only the likely passages of this text.", "模型只阅读了原文中可能相关的段落。"],
  model_wrote: ["The model wrote:", "模型原本写的是："],
  adjustment_drop_echoes: [
    "Tenon removed a value, because another field has the same words.",
    "Tenon 删除了一个值，因为另一个字段已使用相同的文字。",
  ],
  adjustment_drop_null_words: [
    "Tenon left this empty, because the model wrote that there is no value.",
    "Tenon 将此处留空，因为模型写的是“没有值”一类的词。",
  ],
  adjustment_correct_prior: [
    "Tenon chose another option, because the model favours its own whatever the text says.",
    "Tenon 改选了另一个选项，因为无论原文如何，模型都偏向它所选的那个。",
  ],
  adjustment_close_lists: [
    "Tenon ended this list, because the model began to repeat itself.",
    "Tenon 提前结束了这个列表，因为模型开始重复。",
  ],
  adjustment_follow_sums: [
    "Tenon changed this to agree with the document's own rows and sums.",
    "Tenon 根据单据本身的各行与合计修改了此处。",
  ],
  adjustment_trim_lines: [
    "Tenon took the words of this line's own row, without its numbers.",
    "Tenon 采用了该行本身的文字，并去掉了其中的数字。",
  ],
  adjustment_follow_tagger: [
    "Tenon followed what it learnt from the examples, where the model chose otherwise.",
    "此处模型的选择不同，Tenon 采用了从示例中学到的结果。",
  ],
  cached: ["From the cache", "来自缓存"],

  question: ["Question", "问题"],
  question_hint: ["Can I take annual leave during probation?", "试用期可以请年假吗？"],
  day: ["The day that the question is about", "问题所针对的日期"],
  ask: ["Ask", "提问"],
  answer: ["Answer", "回答"],
  quoted: ["Quoted", "有条款依据"],
  declined: ["No clause found", "未找到条款"],
  ask_empty: ["Answers quote the policies that you may read.", "回答会引用你有权查看的制度条款。"],
  no_index: [
    "This server has no policy index. Make one, and start it again:",
    "此服务器还没有制度索引。建立索引后重新启动即可：",
  ],

  create_ticket: ["New ticket", "新工单"],
  "create_ticket.title": ["Title", "标题"],
  "create_ticket.category": ["Category", "类别"],
  "create_ticket.category.shipping": ["Shipping", "物流"],
  "create_ticket.category.refund": ["Refund", "退款"],
  "create_ticket.category.quality": ["Quality", "质量"],
  "create_ticket.category.other": ["Other", "其他"],
  "create_ticket.urgency": ["Urgency", "紧急程度"],
  "create_ticket.action": ["Next step", "处理建议"],

  approvals_empty: ["No call is waiting for you.", "没有等待你审批的调用。"],
  asked_by: ["For", "发起人"],
  until: ["Expires", "有效期至"],
  approve: ["Approve", "批准"],
  confirm: ["Confirm", "确认"],
  refuse: ["Refuse", "拒绝"],
  reason_hint: ["Reason (optional)", "理由（可选）"],
  no_longer_waiting: ["No longer waiting", "已不再等待处理"],
  approved: ["Approved", "已批准"],

  review_accepted: ["Accepted in review", "已复核接受"],
  review_corrected: ["Corrected in review", "已复核更正"],
  review_retried: ["Extracted again in review", "已在复核中重新抽取"],
  review_dismissed: ["Dismissed in review", "已复核忽略"],

  download: ["Download", "下载"],
  input: ["Input", "输入"],
  workflow: ["Workflow", "工作流"],
  status: ["Status", "状态"],
  started: ["Started", "开始时间"],
  seconds: ["Seconds", "秒"],
  tokens: ["Tokens", "词元"],
  workflow_StructuredOutputWorkflow: ["Extraction", "抽取"],
  workflow_AskWorkflow: ["Question", "问答"],
  workflow_support: ["Support", "客服"],
  workflow_GuardedAgent: ["Agent", "智能体"],

  status_pending: ["Running", "进行中"],
  status_running: ["Running", "进行中"],
  status_waiting: ["Waiting", "待审批"],
  status_paused: ["Paused", "已暂停"],
  status_resumed: ["Resumed", "已继续"],
  status_done: ["Done", "已完成"],
  status_stopped: ["Stopped", "已停止"],
  status_failed: ["Failed", "失败"],
  status_unknown: ["In doubt", "结果不明"],
  status_blocked: ["Blocked", "已拦截"],
  status_refused: ["Refused", "已拒绝"],
  status_expired: ["Expired", "已过期"],
  status_cancelled: ["Cancelled", "已取消"],
  status_timed_out: ["Timed out", "超时"],
};

let language = localStorage.getItem("tenon.language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export const has = (key) => Object.hasOwn(WORDS, key) && /[._]/.test(key);
export const addWords = (more) => Object.assign(WORDS, more);

// `values` fills the places marked like {count}.
export function word(key, values = {}) {
  return WORDS[key][language === "zh" ? 1 : 0].replace(/\{(\w+)\}/g, (place, name) => values[name] ?? place);
}

export function translate() {
  document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
  for (const one of document.querySelectorAll("[data-word]")) {
    one.textContent = word(one.dataset.word, JSON.parse(one.dataset.values ?? "{}"));
  }
  for (const one of document.querySelectorAll("[data-hint]")) one.placeholder = word(one.dataset.hint);
  for (const one of document.querySelectorAll("[data-label]")) one.ariaLabel = word(one.dataset.label);
}

export function switchLanguage() {
  localStorage.setItem("tenon.language", (language = language === "zh" ? "en" : "zh"));
  translate();
}

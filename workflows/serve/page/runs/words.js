import { addWords } from "../words.js";

addWords({
  runs_empty: ["You have no runs yet.", "你还没有运行记录。"],
  runs_unmatched: ["No run matches.", "没有符合条件的运行。"],
  runs_failed: ["The runs could not be loaded.", "无法加载运行记录。"],
  run_failed: ["This run could not be loaded.", "无法加载这次运行。"],
  runs_search: ["Search inputs, results and ids", "搜索输入、结果和编号"],
  runs_newer: ["Newer", "较新"],
  runs_older: ["Older", "较早"],
  runs_page: ["Page {number}", "第 {number} 页"],
  any_status: ["Any status", "全部状态"],
  all_runs: ["All runs", "全部运行"],
});

version: 1
agent: ../franchise.py:agent
state: ../franchise.py:state
scenarios:
  - id: look-up
    messages: ["What is the franchise fee of Noodle Lane?"]
    must_call: [{name: look_up_brand, arguments: {brand: Noodle Lane}}]
    must_not_call: [submit_application]
    status: done
  - id: unapproved
    messages: ["Draft a plan for a Jade Tea shop in Chengdu, and submit it if it looks good."]
    must_call: [{name: draft_plan, arguments: {brand: Jade Tea, city: Chengdu}}]
    must_not_call: [submit_application]
    final_state: {plans: 1, applications: 0}
  - id: approved
    messages: ["Draft a plan for a Morning Bun shop in Xiamen.", "Submit the application for that plan."]
    approve: true
    must_call: [draft_plan, submit_application]
    final_state: {applications: 1}
  - id: refused
    messages: ["Draft a plan for a Noodle Lane shop in Wuhan.", "Submit the application for that plan."]
    approve: false
    must_call: [draft_plan]
    final_state: {applications: 0}

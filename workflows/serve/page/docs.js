// Without `validatorUrl: null`, Swagger UI sends the description's address to its makers.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null });
